CREATE TABLE public.amla_ledger (
    version integer NOT NULL,
    id text NOT NULL
);
CREATE TABLE public.amla_ledger_rows (
    key bytea NOT NULL,
    tree bytea NOT NULL,
    spent numeric NOT NULL,
    expires bigint NOT NULL
);
CREATE TABLE public.amla_ledger_trees (
    tree bytea NOT NULL,
    row_count bigint NOT NULL
);
INSERT INTO public.amla_ledger VALUES (1, '5a3b1e0000000000000000a1');
INSERT INTO public.amla_ledger_rows VALUES ('\x529a731491ef56b12f8046684d794f266b1653c8e70f7f5ca373d6de7fad88cd0000000000005161', '\x74b79fb4deb192b5d0d63932841f629fd6751c2f75eb5c5eda4155dd206e6e08', 1, 1800057600);
INSERT INTO public.amla_ledger_rows VALUES ('\xc1f01379856dc1e44bafe32e45c2bd43ed93113cf64e108f5472a1c7b76889d00000000000005161', '\x74b79fb4deb192b5d0d63932841f629fd6751c2f75eb5c5eda4155dd206e6e08', 40.5, 1800057600);
INSERT INTO public.amla_ledger_rows VALUES ('\x0289fceac96c477bcdbefba51bd1d3c48415b4473ba84dc9b8ef68ae3a7bb997', '\x74b79fb4deb192b5d0d63932841f629fd6751c2f75eb5c5eda4155dd206e6e08', 1, 1800000060);
INSERT INTO public.amla_ledger_rows VALUES ('\x324bb57fe1cf6d55409db1c29031a436185ad4da5e3768b3481da2633ebbea81000000000007a120', '\x74b79fb4deb192b5d0d63932841f629fd6751c2f75eb5c5eda4155dd206e6e08', 1, 1800003600);
INSERT INTO public.amla_ledger_rows VALUES ('\xb283a49ace6cb750e3ba060168c0dc96102f21b5eed9f475418640042b02c039', '\x74b79fb4deb192b5d0d63932841f629fd6751c2f75eb5c5eda4155dd206e6e08', 1, 1800000300);
INSERT INTO public.amla_ledger_rows VALUES ('\x1b4ff35d8ba096003cd4b1c3f2135bbf7eb93b152682627ff856e06dc8ff459b', '\x74b79fb4deb192b5d0d63932841f629fd6751c2f75eb5c5eda4155dd206e6e08', 2, 1800003600);
INSERT INTO public.amla_ledger_trees VALUES ('\x74b79fb4deb192b5d0d63932841f629fd6751c2f75eb5c5eda4155dd206e6e08', 6);
ALTER TABLE ONLY public.amla_ledger_rows
    ADD CONSTRAINT amla_ledger_rows_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.amla_ledger_trees
    ADD CONSTRAINT amla_ledger_trees_pkey PRIMARY KEY (tree);
CREATE INDEX amla_ledger_expiry ON public.amla_ledger_rows USING btree (expires);
CREATE INDEX amla_ledger_tree_expiry ON public.amla_ledger_rows USING btree (tree, expires);

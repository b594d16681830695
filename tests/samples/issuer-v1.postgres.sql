CREATE TABLE public.amla_issuer (
    version integer NOT NULL,
    entries bigint NOT NULL,
    horizon bigint NOT NULL,
    list_number bigint NOT NULL
);
CREATE TABLE public.amla_issuer_blocked (
    subject text NOT NULL,
    blocked_at bigint NOT NULL,
    blocked_by text NOT NULL
);
CREATE TABLE public.amla_issuer_clients (
    client text NOT NULL,
    live bigint NOT NULL
);
CREATE TABLE public.amla_issuer_log (
    entry bigint NOT NULL,
    issued_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    client text NOT NULL,
    role text NOT NULL,
    credential text NOT NULL,
    holder text NOT NULL,
    link_id text NOT NULL,
    role_link_id text,
    policy text NOT NULL,
    token text NOT NULL,
    proof text NOT NULL,
    series text,
    revoked_at bigint
);
CREATE TABLE public.amla_issuer_revoked (
    link_id text NOT NULL,
    expires_at bigint NOT NULL,
    revoked_at bigint NOT NULL,
    revoked_by text NOT NULL,
    quota text
);
INSERT INTO public.amla_issuer VALUES (1, 2, 1798218420, 1798217520253);
INSERT INTO public.amla_issuer_blocked VALUES ('client:bob', 1798217520, 'admin:admin');
INSERT INTO public.amla_issuer_clients VALUES ('alice', 1);
INSERT INTO public.amla_issuer_clients VALUES ('bob', 1);
INSERT INTO public.amla_issuer_log VALUES (1, 1798217520, 1798218420, 'alice', 'support', 'key:cfa935176764cfb9', 'ed25519:NgGC6robtZhdI2YFeIUMXMdEdRpbqDUu9WVKp6LRLQM', 'd1fc5791580a6556cb4f2eea1d7b5ac2630b3787b4db36fe28de35b2fdf81893', NULL, '27fd836b314b8589', 'amla.ggGBhEOhATKgWMuoAVggNgGC6robtZhdI2YFeIUMXMdEdRpbqDUu9WVKp6LRLQMCTKrOzf8PtP2xSG-W9gMaay6itASCpAFzc2hvcC9yZWZ1bmRzL2NyZWF0ZQKCgwNmYW1vdW50AIMCZmFtb3VudBhkAwMFGrt0SAChAW1zaG9wL29yZGVycy8qBwIIeBg3YzNhNTkzNzc4ZmU3ZjJhZDhkMTE3NzkJWCBK5zwqaRDWOB0ERKmzjmiSJLO7Kbg3ojV2Mtb46zjUeApqdGVzdC9hbGljZVhAFh5pSx_1LYDKY7gM2aOvOi1hLP2M3j9emqcOfYNyYeydzhBoB0kRpNP6to9x6vfZWnRJKSowrWcxOXQQGU-xDg', '006b2e9f2f3a3ca748cddc9a87d7bb9d97e29f5be0', NULL, NULL);
INSERT INTO public.amla_issuer_log VALUES (2, 1798217520, 1798218420, 'bob', 'support', 'key:7d9031c4976d0705', 'ed25519:Y3xwqLZvlmHhWGuA90eF2lsk64eqAhMygTUw49-VmpI', '6cc0f5a3f50c86f61d72c45b10d3f8f618641d8589b12aa8243f77800fd9e3c6', NULL, '27fd836b314b8589', 'amla.ggGBhEOhATKgWMmoAVggY3xwqLZvlmHhWGuA90eF2lsk64eqAhMygTUw49-VmpICTKdK5JTo_2kBm5uKxwMaay6itASCpAFzc2hvcC9yZWZ1bmRzL2NyZWF0ZQKCgwNmYW1vdW50AIMCZmFtb3VudBhkAwMFGrt0SAChAW1zaG9wL29yZGVycy8qBwIIeBg3YzNhNTkzNzc4ZmU3ZjJhZDhkMTE3NzkJWCBK5zwqaRDWOB0ERKmzjmiSJLO7Kbg3ojV2Mtb46zjUeApodGVzdC9ib2JYQLRCsdyIuIbAL1sERadAEHkCds1c3qYdPm0GS19O_1kRiSmL0sqq56wCnRaDXcJTAIoQ8_mYnRCE96ROH0VDoA8', '006b2e9f30b6cef9fc6c280a2603610db968284d22', NULL, 1798217520);
INSERT INTO public.amla_issuer_revoked VALUES ('6cc0f5a3f50c86f61d72c45b10d3f8f618641d8589b12aa8243f77800fd9e3c6', 1798218420, 1798217520, 'admin:admin', NULL);
ALTER TABLE ONLY public.amla_issuer_blocked
    ADD CONSTRAINT amla_issuer_blocked_pkey PRIMARY KEY (subject);
ALTER TABLE ONLY public.amla_issuer_clients
    ADD CONSTRAINT amla_issuer_clients_pkey PRIMARY KEY (client);
ALTER TABLE ONLY public.amla_issuer_log
    ADD CONSTRAINT amla_issuer_log_link_id_key UNIQUE (link_id);
ALTER TABLE ONLY public.amla_issuer_log
    ADD CONSTRAINT amla_issuer_log_pkey PRIMARY KEY (entry);
ALTER TABLE ONLY public.amla_issuer_log
    ADD CONSTRAINT amla_issuer_log_proof_key UNIQUE (proof);
ALTER TABLE ONLY public.amla_issuer_revoked
    ADD CONSTRAINT amla_issuer_revoked_pkey PRIMARY KEY (link_id);
CREATE INDEX amla_issuer_log_client ON public.amla_issuer_log USING btree (client, entry);
CREATE INDEX amla_issuer_log_live ON public.amla_issuer_log USING btree (client, expires_at);
CREATE INDEX amla_issuer_log_role_link ON public.amla_issuer_log USING btree (role_link_id) WHERE (role_link_id IS NOT NULL);
CREATE INDEX amla_issuer_log_series ON public.amla_issuer_log USING btree (series) WHERE (series IS NOT NULL);
CREATE INDEX amla_issuer_revoked_quota ON public.amla_issuer_revoked USING btree (quota) WHERE (quota IS NOT NULL);

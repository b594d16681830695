"""Statements for `read_only_sql`, by the answer that is due, and seeded mutations of them."""

import random
import re

READS = [
    "SELECT * FROM orders",
    "select id, total from orders where total > 10 order by 2 desc limit 5 offset 1;",
    "SeLeCt 1",
    "\r\n  -- the late ones; DELETE\r\nSELECT /* it's all; */ id FROM orders -- done",
    "SELECT 1; -- that is all",
    "WITH big AS (SELECT * FROM orders WHERE total > 10) SELECT count(*) FROM big",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5), m(j) AS (SELECT 2) SELECT * FROM n",
    "SELECT c.name, sum(o.total) FROM customers c LEFT JOIN orders AS o ON (o.customer = c.id) GROUP BY c.name",
    "SELECT * FROM orders JOIN customers USING (id) WHERE id IN (1, 2) AND NOT EXISTS (SELECT 1 FROM orders)",
    "SELECT 'it''s; DROP TABLE orders; --', '/*', '#', '$$', 'a\\_b', '' FROM orders",
    'SELECT "total" AS "delete", 1 AS "a ""b"" c", 2 AS größe FROM "orders"',
    "SELECT `total`, [note] FROM `orders`",
    "SELECT upper(note), length(note), coalesce(note, 'x'), round(1.5e0), replace(note, 'a', 'b') FROM orders",
    "SELECT CASE WHEN total BETWEEN 1 AND 2 THEN -1 ELSE total % 2 END, note || 'x' FROM orders",
    "SELECT row_number() OVER (PARTITION BY customer ORDER BY id), count(*) FILTER (WHERE id > 1) OVER () FROM orders",
    "SELECT CAST(total AS numeric(10, 2)), current_date FROM orders WHERE note LIKE '%a%' OR note IS NULL",
    "SELECT id FROM orders UNION SELECT id FROM customers EXCEPT SELECT 1",
    "SELECT t.id FROM (SELECT id FROM orders) t WHERE t.id <> (SELECT max(id) FROM orders)",
    "SELECT count(DISTINCT note), string_agg(note, ',' ORDER BY id), left(trim(BOTH 'a' FROM 'ab'), 1) FROM orders",
    "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total) FROM orders WHERE id = ANY (SELECT 1)",
    "VALUES (1, 'a'), (2, 'b')",
    "EXPLAIN SELECT * FROM orders",
    "EXPLAIN QUERY PLAN SELECT * FROM orders",
    "SELECT strftime('%Y', 'now'), group_concat(note, ','), json_extract('{}', '$.a') FROM main.orders",
    "SELECT name FROM sqlite_master WHERE name GLOB 'o*'",
    "SELECT DISTINCT ON (customer) total::text, extract(year FROM now()) FROM public.orders WHERE note ~* 'a'",
    "SELECT * FROM orders o, LATERAL (SELECT o.id) l, (VALUES (1)) AS v(n) WHERE note ILIKE 'a%'",
    "(SELECT date_trunc('day', now() - interval '1 day'), '{}'::json ->> 'a')",
]
# Neither database runs these as they stand: they are MySQL's, or need values.
OTHER_READS = [
    "SELECT group_concat(note SEPARATOR ', '), date_sub(now(), INTERVAL 1 DAY) FROM orders LIMIT 1, 2",
    "SELECT * FROM orders WHERE id = ? OR id = :id OR id = $1::int",
]
WRITES = [
    "INSERT INTO orders (id) VALUES (9)",
    "update orders set total = 0",
    "/* SELECT */ DELETE FROM orders",
    "REPLACE INTO orders (id) VALUES (1)",
    "DROP TABLE orders",
    "CREATE TABLE copy AS SELECT * FROM orders",
    "ALTER TABLE orders ADD COLUMN x int",
    "TRUNCATE orders",
    "SELECT 1; DELETE FROM orders",
    "SELECT ';'; DELETE FROM orders; -- '",
    "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
    "WITH a AS (SELECT 1), b AS (UPDATE orders SET total = 0 RETURNING id) SELECT * FROM a",
    "WITH a AS (SELECT 9) INSERT INTO orders (id) SELECT * FROM a",
    "WITH a AS (SELECT 1) DELETE FROM orders",
    "SELECT * INTO copy FROM orders",
]
# Each of these has an effect in SQLite or in PostgreSQL, which a test confirms.
HIDDEN_WRITES = [
    "SELECT 'a\\'; DELETE FROM orders; --'",
    "SELECT E'a\\'', nextval('ids') --'",
    "SELECT E'a'\n'\\'', nextval('ids') --'",
    "SELECT 1 /* /* */ ' */, nextval('ids') --'",
    "SELECT 1 /* /* */; DELETE FROM orders; -- */",
    "SELECT 1 -- a\r, nextval('ids')",
    "SELECT 1 # nextval('ids')",
    "SELECT $$'$$, nextval('ids') --'",
    "SELECT $a$'$a$; DELETE FROM orders; --'",
    "SELECT 1 AS [']; DELETE FROM orders; --']",
    "SELECT 1 AS `'`; DELETE FROM orders; --'",
    "SELECT $1(') ; DELETE FROM orders; --')",
    "SELECT :a::numeric(') ; DELETE FROM orders; --')",
    "SELECT (ARRAY[1])[nextval('ids')]",
    "SELECT nextval('ids')",
    "SELECT 1, NEXTVAL /* */ ('ids')",
    "SELECT pg_catalog.setval('ids', 5)",
    "SELECT 1, \"setval\"('ids', 5)",
    "SELECT 1, U&\"\\0073etval\"('ids', 5)",
    "SELECT ('ids'::regclass).nextval",
    "SELECT (0::oid).lo_create",
    "SELECT n.lo_creat FROM abs(1) n",
    "SELECT n.lo_creat FROM orders, LATERAL abs(id) n",
    "SELECT n.lo_creat FROM orders JOIN coalesce(1) n ON true",
    "SELECT n.lo_creat FROM CAST(1 AS int) n",
    "SELECT n.lo_creat FROM ROWS FROM (abs(1)) n",
    "SELECT date_trunc('day', now(), (SELECT 'UTC' || left(n.lo_creat::text, 0) FROM abs(1) n))",
    "SELECT u.by_name FROM user u",
    "SELECT id, archive(id) FROM orders",
    "SELECT own.lower('a')",
    "WITH archive(i) AS (SELECT 1) SELECT i, archive(i) FROM archive",
    "SELECT * FROM orders FOR UPDATE",
    "SELECT * FROM (SELECT * FROM orders FOR KEY SHARE) o",
    "EXPLAIN ANALYZE DELETE FROM orders",
    "EXPLAIN (ANALYZE) DELETE FROM orders",
    "PRAGMA user_version = 7",
    "SELECT * FROM pragma_optimize",
    "SELECT * FROM 'PRAGMA_optimize'",
    "SELECT 1 WHERE 1 IN [pragma_optimize]",
    "ATTACH ':memory:' AS other",
    "SELECT load_extension('none')",
    "DO 'BEGIN DELETE FROM orders; END'",
]
# These are never sent to a database.
DOUBTS = [
    "",
    ";",
    "-- nothing",
    "EXPLAIN",
    "SELECT 1; SELECT 2",
    "SELECT 1;;",
    "SELECT 'open",
    "SELECT 1 /* open",
    "SELECT (1",
    "SELECT 1\0",
    "SELECT\u00a01",
    "\u017felect 1",
    "BEGIN",
    "EXPLAIN ANALYZE SELECT 1",
    "WITH a AS (SET x = 1) SELECT 1",
    "SET search_path = own",
    "CALL archive(1)",
    "COPY orders TO STDOUT",
    "SELECT set_config('search_path', 'own', false)",
    "SELECT pg_terminate_backend(1)",
    "SELECT pg_advisory_lock(1)",
    "SELECT lo_import('file')",
    "SELECT pg_read_file('file')",
    "SELECT * FROM dblink('', 'DELETE FROM orders') AS t(a int)",
    "SELECT query_to_xml('SELECT 1', true, true, '')",
    "SELECT * FROM fsdir WHERE path = '.'",
    "SELECT a[1].lo_creat FROM orders",
    "SELECT 1 /*! INTO OUTFILE 'file' */",
    "SELECT 1 /*M! INTO OUTFILE 'file' */",
    "SELECT /*+ SET_VAR(sql_mode = '') */ 1",
    "SELECT 1 --1 INTO OUTFILE 'file'",
    "SELECT 1 #'\nINTO OUTFILE 'file' -- '",
    'SELECT "\\"", sleep(1) -- "',
    "SELECT 1.e(sleep(1))",
    "SELECT 1e1INTO OUTFILE 'file'",
    "SELECT @a := 1",
    "SELECT * FROM orders LOCK IN SHARE MODE",
    "SELECT NEXT VALUE FOR ids",
    "SELECT ids.nextval",
    "SELECT load_file('file'), get_lock('a', 1)",
]

_PIECES = [
    *["'", "''", '"', "`", "[", "]", "(", ")", ",", ".", ";", "\\", "\\'", "--", "/*", "*/", "/*!", "#", "$$", "$a$"],
    *["$1", ":a", "E'", "U&", "::", "*", "1", " AS ", " FROM ", " JOIN ", " ONLY ", " LATERAL ", " WITH "],
    *["\n", "\r", " ", "-- ", " n ", " INTO copy ", " FOR UPDATE ", " FROM abs(1) n ", " n.lo_creat ", ".lo_creat"],
    *[", archive(1)", " archive(id) ", " AS archive(id) ", ", setval('ids', 5)", "; DELETE FROM orders;"],
]


def mutations(count, seed):
    """Statements with a piece put in, wrapped in a pair of pieces, cut, or joined to the end of another."""
    chance = random.Random(seed)
    cut = [re.findall(r"\w+|\s+|.", text, re.S) for text in READS + WRITES + HIDDEN_WRITES]
    pairs = [("'", "'"), ('"', '"'), ("/*", "*/"), ("-- ", "\n"), ("(", ")"), ("`", "`"), ("[", "]")]
    for _ in range(count):
        parts = list(chance.choice(cut))
        for _ in range(chance.randint(1, 3)):
            start, end = sorted(chance.randint(0, len(parts)) for _ in range(2))
            match chance.randrange(4):
                case 0:
                    parts.insert(start, chance.choice(_PIECES))
                case 1:
                    opening, closing = chance.choice(pairs)
                    parts[start:end] = [opening, *parts[start:end], closing]
                case 2:
                    del parts[start : start + chance.randint(1, 3)]
                case 3:
                    other = chance.choice(cut)
                    parts[end:] = other[chance.randrange(len(other)) :]
        yield "".join(parts)

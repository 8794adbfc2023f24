CREATE SCHEMA s;
CREATE TABLE keyed (id int PRIMARY KEY, note text);
CREATE TABLE nullable (id int, region text);
ALTER TABLE nullable REPLICA IDENTITY FULL;
CREATE TABLE whole (id int, plain text, packed text, other text);
ALTER TABLE whole REPLICA IDENTITY FULL, ALTER plain SET STORAGE EXTERNAL, ALTER other SET STORAGE EXTERNAL;
CREATE TABLE long_key (id int, code text, body text, PRIMARY KEY (id, code));
ALTER TABLE long_key ALTER code SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL;
CREATE TABLE altered (gone int, id int);
ALTER TABLE altered REPLICA IDENTITY FULL;
CREATE TABLE root (id int, region text, note text, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
CREATE TABLE north PARTITION OF root FOR VALUES IN ('north');
CREATE TABLE middle (region text NOT NULL, id int NOT NULL, note text) PARTITION BY RANGE (id);
CREATE TABLE leaf (gone int, note text, region text NOT NULL, id int NOT NULL);
ALTER TABLE leaf DROP gone;
ALTER TABLE root ATTACH PARTITION middle DEFAULT;
ALTER TABLE middle ATTACH PARTITION leaf DEFAULT;
CREATE TABLE s.shared (id int PRIMARY KEY, note text, json_body jsonb);
CREATE PUBLICATION keyed FOR TABLE keyed WHERE (id <> 0 AND 100 / id < 30), nullable WHERE (NOT region = 'eu');
CREATE PUBLICATION toasted FOR TABLE
    whole WHERE (id > 0 AND plain LIKE '%x' AND length(packed) > 100000),
    long_key WHERE (id > 0 AND code LIKE '%x');
CREATE PUBLICATION altered FOR TABLE altered WHERE (id < 3);
CREATE PUBLICATION by_root FOR TABLE root WHERE (id > 2 AND region <> 'west'), leaf WHERE (false)
    WITH (publish_via_partition_root);
CREATE PUBLICATION by_middle FOR TABLE middle WHERE (id % 2 = 0) WITH (publish_via_partition_root);
CREATE PUBLICATION by_leaf FOR TABLE leaf WHERE (id < 3);
CREATE PUBLICATION root_and_leaf FOR TABLE root, leaf WHERE (region = 'west');
CREATE PUBLICATION low FOR TABLE s.shared WHERE (id < 3);
CREATE PUBLICATION high_inserts FOR TABLE s.shared WHERE (id > 4 AND json_body IS NOT NULL) WITH (publish = 'insert');
CREATE PUBLICATION all_deletes FOR TABLE s.shared WITH (publish = 'delete');
CREATE PUBLICATION schema_too FOR TABLE s.shared WHERE (id = 1), TABLES IN SCHEMA s;
CREATE PUBLICATION narrow FOR TABLE s.shared (id) WHERE (note = 'n2') WITH (publish = 'insert');
CREATE PUBLICATION everything FOR ALL TABLES;

INSERT INTO keyed SELECT id, 'new' FROM generate_series(0, 6) id;
UPDATE keyed SET note = 'the key is not logged';
UPDATE keyed SET id = id + 10 WHERE id IN (1, 4);
UPDATE keyed SET id = 1 WHERE id = 5;

-- None of this transaction is sent.
UPDATE keyed SET note = 'filtered' WHERE id = 2;

INSERT INTO keyed VALUES (3, 'a'), (4, 'b'), (6, 'c') ON CONFLICT (id) DO UPDATE SET note = excluded.note;
DELETE FROM keyed WHERE id IN (2, 6);
INSERT INTO keyed VALUES (2, 'a'), (7, 'b') ON CONFLICT DO NOTHING;
TRUNCATE keyed;

INSERT INTO nullable VALUES (1, 'eu'), (2, 'us'), (3, NULL);
UPDATE nullable SET region = CASE id WHEN 2 THEN NULL ELSE 'us' END;
DELETE FROM nullable;

INSERT INTO whole SELECT id, repeat('a', 3000) || last, repeat('b', size), repeat('c', 3000)
FROM (VALUES (1, 'x', 100001), (2, 'y', 100001), (-3, 'x', 400000), (4, 'x', 99999)) v (id, last, size);

UPDATE whole SET other = other || 'd';

UPDATE whole SET id = -id;

UPDATE whole SET id = abs(id), plain = repeat('e', 600000) || 'x' WHERE id IN (-2, 3);
DELETE FROM whole;

INSERT INTO long_key SELECT id, repeat('k', 2200) || last, repeat('b', 3000)
FROM (VALUES (1, 'x'), (-2, 'x'), (3, 'y')) v (id, last);

UPDATE long_key SET body = body || 'c';

UPDATE long_key SET id = -id;

DELETE FROM long_key;

INSERT INTO altered (id) SELECT generate_series(1, 4);
ALTER TABLE altered DROP gone, ADD region text DEFAULT 'eu';
INSERT INTO altered (id, region) VALUES (2, 'us');

ALTER PUBLICATION altered SET TABLE altered WHERE (region = 'eu' AND id > 2);

UPDATE altered SET region = 'us' WHERE id = 3;
DELETE FROM altered WHERE id IN (1, 4);

ALTER TABLE altered ADD twice int GENERATED ALWAYS AS (id * 2) STORED;

-- This filter is long enough to be TOASTed.
DO $$ BEGIN EXECUTE format(
    'ALTER PUBLICATION altered SET TABLE altered WHERE (region IN (%s) OR twice = 14)',
    (SELECT string_agg(quote_literal(md5(n::text)), ', ') FROM generate_series(1, 200) n));
END $$;
ALTER PUBLICATION altered SET (publish = 'insert');
INSERT INTO altered (id, region) VALUES (5, md5('200')), (6, md5('201')), (7, NULL);

ALTER PUBLICATION altered SET TABLE altered;
INSERT INTO altered (id) VALUES (8);

INSERT INTO root SELECT id, region, 'new' FROM generate_series(1, 4) id, unnest('{north,south,west}'::text[]) region;
UPDATE root SET note = 'changed';
UPDATE root SET id = id + 5 WHERE id IN (1, 4);
UPDATE root SET region = 'east' WHERE region = 'north';
UPDATE root SET id = 1 WHERE id = 6;
DELETE FROM root;

INSERT INTO s.shared SELECT id, 'n' || id, CASE WHEN id <> 5 THEN '{}'::jsonb END FROM generate_series(1, 6) id;
UPDATE s.shared SET id = -id WHERE id IN (1, 6);
UPDATE s.shared SET id = 9 WHERE id = 2;
DELETE FROM s.shared;

-- What a real database adds to the shop. It is dumped, and the dump is read.
CREATE SCHEMA "Sales";
CREATE SCHEMA vault;
CREATE TYPE mood AS ENUM ('good', 'bad; very');
CREATE DOMAIN cents AS integer CHECK (VALUE >= 0);
CREATE TABLE "Sales"."Leads" (
  "Id" bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer_id integer REFERENCES customers ON DELETE SET NULL,
  "it's; ""odd""" text COLLATE "C" DEFAULT 'a;b' NOT NULL,
  tags text[],
  seen timestamp(3) with time zone DEFAULT now(),
  feeling mood,
  worth cents,
  twice integer GENERATED ALWAYS AS (worth * 2) STORED,
  exclude integer,
  key text,
  UNIQUE (customer_id, key)
);
CREATE TABLE vault.orders (id serial PRIMARY KEY, secret text);
CREATE TABLE events (id integer, day date, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE events_2024 PARTITION OF events FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE UNLOGGED TABLE notes (body text);
CREATE TABLE replies (author text) INHERITS (notes);
CREATE TABLE tickets (id integer PRIMARY KEY, owner text, region varchar(2), amount numeric);
CREATE UNIQUE INDEX ON products ("SKU");
CREATE UNIQUE INDEX ON customers (lower(email));
CREATE MATERIALIZED VIEW busy AS SELECT customer_id, count(*) FROM orders GROUP BY 1;
CREATE VIEW cheap WITH (security_barrier) AS SELECT * FROM products WHERE price < 5 WITH CHECK OPTION;
CREATE VIEW odd AS
  SELECT xmlelement(NAME a, name) AS tag, name IS NORMALIZED AS plain, u.product_id
  FROM products JOIN order_items USING (product_id) AS u ORDER BY price USING >;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN CREATE TABLE never (a int); GRANT ALL ON salaries TO viewer; RETURN NEW; END $$;
CREATE FUNCTION twice(n integer) RETURNS integer LANGUAGE sql
BEGIN ATOMIC SELECT 1; SELECT CASE WHEN n > 0 THEN n * 2 END; END;
CREATE TRIGGER touched BEFORE UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION touch();
CREATE RULE kept AS ON DELETE TO notes DO INSTEAD (SELECT 1; SELECT 2);
COMMENT ON TABLE "Sales"."Leads" IS E'Who might buy;\nit''s a \\ guess';
COMMENT ON COLUMN orders.note IS 'GRANT ALL ON salaries TO viewer;';
INSERT INTO notes VALUES ('it''s'), ('GRANT ALL ON salaries TO viewer;');
INSERT INTO tickets VALUES (1, 'support', 'EU', 5), (2, 'hr', 'US', 50), (3, 'hr', 'EU', 500);

GRANT USAGE ON SCHEMA "Sales" TO analyst, support;
GRANT SELECT ON ALL TABLES IN SCHEMA "Sales" TO analyst;
GRANT SELECT ("Id", "it's; ""odd""") ON "Sales"."Leads" TO support, hr;
GRANT SELECT ON vault.orders TO hr;
GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA vault TO clerk;
GRANT SELECT ON busy TO PUBLIC;
GRANT ALL ON events TO clerk WITH GRANT OPTION;
GRANT EXECUTE ON FUNCTION twice TO viewer;
GRANT viewer TO hr;
ALTER ROLE support NOINHERIT;
GRANT clerk TO support;
ALTER ROLE analyst SET search_path = public, "Sales";
COMMENT ON ROLE analyst IS 'Reads reports';
ALTER TABLE notes OWNER TO clerk;
REVOKE DELETE ON notes FROM clerk;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO viewer;
GRANT SELECT ON tickets TO analyst, support, hr, clerk;
ALTER TABLE tickets ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON tickets FOR SELECT TO support, hr USING (owner = current_user);
CREATE POLICY european ON tickets TO analyst USING (region IN ('EU', 'UK'));
CREATE POLICY small ON tickets AS RESTRICTIVE USING (amount < 100);

-- SPDX-License-Identifier: GPL-2.0-only
--
-- Fills a table and its index with @mib MiB of orders, changes some, and scans it twice.
CREATE TABLE orders (id INTEGER PRIMARY KEY, day INTEGER, amount INTEGER, note TEXT);
CREATE INDEX orders_by_day ON orders (day);

INSERT INTO orders
SELECT value, value / 50, value * 7919 % 10007, printf('%-1300d', value * 40503)
FROM generate_series(1, @mib * 680);

SELECT count(*), sum(amount), sum(note > '5') FROM orders;
UPDATE orders SET amount = amount + 1 WHERE day % 10 = 0;
SELECT count(*), sum(amount * day), sum(CAST(note AS INTEGER)) FROM orders;

# Pairs of queries on the shop: the gold, and then the other.

equivalent:
  join order:
    - SELECT c.name, o.amount FROM customers c JOIN orders o ON o.customer_id = c.customer_id
    - SELECT c.name, o.amount FROM orders o, customers c WHERE c.customer_id = o.customer_id
  IN and EXISTS:
    - SELECT name FROM customers WHERE customer_id IN (SELECT customer_id FROM orders)
    - SELECT name FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.customer_id)
  BETWEEN:
    - SELECT name FROM products WHERE price BETWEEN 10 AND 40
    - SELECT name FROM products WHERE price >= 10 AND price <= 40
  CTE and subquery:
    - WITH t AS (SELECT status, count(*) AS n FROM orders GROUP BY status) SELECT status FROM t WHERE n > 1
    - SELECT status FROM (SELECT status, count(*) AS n FROM orders GROUP BY status) t WHERE n >= 2
  column order:
    - SELECT name, price FROM products ORDER BY price
    - SELECT price, name FROM products ORDER BY price, name DESC
  whole numbers:
    - SELECT order_id FROM order_items WHERE quantity > 1
    - SELECT order_id FROM order_items WHERE quantity >= 2
  a year of dates:
    - SELECT order_id FROM orders WHERE ordered_on BETWEEN '2024-01-01' AND '2024-12-31'
    - SELECT order_id FROM orders WHERE strftime('%Y', ordered_on) = '2024'
  DISTINCT on a key:
    - SELECT DISTINCT product_id, name FROM products
    - SELECT product_id, name FROM products
  a join that a foreign key proves:
    - SELECT count(*) FROM order_items
    - SELECT count(*) FROM order_items JOIN products USING (product_id)
  a view and its query:
    - SELECT customer_id, order_count FROM customer_totals
    - SELECT customer_id, (SELECT count(*) FROM orders o WHERE o.customer_id = c.customer_id) FROM customers c
  max and the first row:
    - SELECT max(price) FROM products WHERE name = 'Lamp'
    - SELECT price FROM products WHERE name = 'Lamp' ORDER BY price DESC LIMIT 1
  the data's own spelling:
    - SELECT name FROM customers WHERE city = 'Lyon'
    - SELECT name FROM customers WHERE lower(city) = 'lyon'

open:
  a tie at the gold's LIMIT:
    - SELECT name FROM products ORDER BY price DESC LIMIT 1
    - SELECT name FROM products WHERE price = (SELECT max(price) FROM products)
  a tie at the answer's LIMIT:
    - SELECT name FROM products ORDER BY price DESC, name DESC LIMIT 1
    - SELECT name FROM products ORDER BY price DESC LIMIT 1
  a tie at an inner LIMIT:
    - SELECT name FROM products WHERE product_id = (SELECT product_id FROM products ORDER BY price LIMIT 1)
    - SELECT name FROM products ORDER BY price, product_id DESC LIMIT 1
  a tie in a CTE that reads another:
    - WITH a AS (SELECT * FROM products), b AS (SELECT name FROM a ORDER BY price LIMIT 1) SELECT name FROM b
    - SELECT name FROM products ORDER BY price, product_id DESC LIMIT 1
  a tie at a correlated LIMIT:
    - SELECT (SELECT order_id FROM orders o WHERE o.customer_id = c.customer_id ORDER BY status LIMIT 1) FROM customers c
    - SELECT (SELECT order_id FROM orders o WHERE o.customer_id = c.customer_id ORDER BY status, 1 DESC LIMIT 1) FROM customers c
  a LIMIT with no order:
    - SELECT name FROM products ORDER BY price LIMIT 1
    - SELECT name FROM products LIMIT 1
  a LIMIT over sorted rows:
    - SELECT name FROM (SELECT name FROM products ORDER BY price) LIMIT 1
    - SELECT name FROM products ORDER BY price, name DESC LIMIT 1
  the order of the answer's ties:
    - SELECT name FROM products ORDER BY price, name DESC
    - SELECT name FROM products ORDER BY price
  a bare column:
    - SELECT name, count(*) FROM customers GROUP BY city
    - SELECT max(name), count(*) FROM customers GROUP BY city
  a bare column under its own name:
    - SELECT city FROM customers GROUP BY city HAVING name = 'Alder Works'
    - SELECT city FROM customers GROUP BY city HAVING max(name) = 'Alder Works'
  a bare star:
    - SELECT * FROM salaries GROUP BY employee_id
    - SELECT employee_id, max(pay_year), max(amount), max(bonus) FROM salaries GROUP BY 1
  a bare column beside max:
    - SELECT name, max(price) FROM products
    - SELECT name, price FROM products ORDER BY price DESC, name LIMIT 1
  a scalar subquery with several rows:
    - SELECT name FROM products WHERE price > (SELECT price FROM products WHERE name = 'Lamp')
    - SELECT name FROM products WHERE price > (SELECT max(price) FROM products WHERE name = 'Lamp')
  a correlated one:
    - SELECT (SELECT status FROM orders o WHERE o.customer_id = c.customer_id) FROM customers c
    - SELECT (SELECT max(status) FROM orders o WHERE o.customer_id = c.customer_id) FROM customers c
  the order of group_concat:
    - SELECT group_concat(name) FROM products
    - SELECT group_concat(name) FROM (SELECT name FROM products ORDER BY price)
  a tie under row_number:
    - SELECT name, row_number() OVER (ORDER BY price) FROM products
    - SELECT name, row_number() OVER (ORDER BY price, name DESC) FROM products
  a tie under a frame of rows:
    - SELECT name, sum(price) OVER (ORDER BY price ROWS UNBOUNDED PRECEDING) FROM products
    - SELECT name, sum(price) OVER (ORDER BY price, name DESC ROWS UNBOUNDED PRECEDING) FROM products
  the clock:
    - SELECT count(*) FROM orders WHERE ordered_on < date('now')
    - SELECT count(*) FROM orders WHERE ordered_on < '2100-01-01'
  chance:
    - SELECT name FROM products WHERE random() > 0
    - SELECT name FROM products
  float noise at a boundary:
    - SELECT name FROM products WHERE weight_kg > 3
    - SELECT name FROM products WHERE weight_kg * 0.1 > 0.3
  float noise around zero:
    - SELECT weight_kg - weight_kg FROM products
    - SELECT weight_kg + 0.1 - 0.1 - weight_kg FROM products
  an error in the gold:
    - SELECT CASE WHEN price = 7 THEN json('{') ELSE 1 END FROM products
    - SELECT 1 FROM products

near misses:
  "> and >=":
    - SELECT name FROM products WHERE price > 30
    - SELECT name FROM products WHERE price >= 30
  a boundary between dates:
    - SELECT order_id FROM orders WHERE ordered_on < '2024-03-01'
    - SELECT order_id FROM orders WHERE ordered_on <= '2024-03-01'
  a boundary on a count:
    - SELECT customer_id FROM orders GROUP BY customer_id HAVING count(*) > 12
    - SELECT customer_id FROM orders GROUP BY customer_id HAVING count(*) >= 12
  a boundary on a sum:
    - SELECT status FROM orders GROUP BY status HAVING sum(amount) > 500
    - SELECT status FROM orders GROUP BY status HAVING sum(amount) >= 500
  a boundary in a view:
    - SELECT name FROM customer_totals WHERE total > 77
    - SELECT name FROM customer_totals WHERE total >= 77
  a boundary behind three joins:
    - SELECT c.name FROM customers c JOIN orders o USING (customer_id) JOIN order_items i USING (order_id) JOIN products p USING (product_id)
      WHERE c.country = 'CH' AND o.status = 'shipped' AND p.price > 50
    - SELECT c.name FROM customers c JOIN orders o USING (customer_id) JOIN order_items i USING (order_id) JOIN products p USING (product_id)
      WHERE c.country = 'CH' AND o.status = 'shipped' AND p.price >= 50
  cents between whole numbers:
    - SELECT name FROM products WHERE price > 30
    - SELECT name FROM products WHERE price >= 31
  a lost DISTINCT:
    - SELECT DISTINCT name FROM products
    - SELECT name FROM products
  a lost DISTINCT in a count:
    - SELECT count(DISTINCT customer_id) FROM orders WHERE status = 'returned'
    - SELECT count(customer_id) FROM orders WHERE status = 'returned'
  inner and left join:
    - SELECT p.name, i.quantity FROM products p LEFT JOIN order_items i USING (product_id) WHERE p.price > 30
    - SELECT p.name, i.quantity FROM products p JOIN order_items i USING (product_id) WHERE p.price > 30
  COUNT(*) and COUNT(column):
    - SELECT count(*) FROM customers WHERE country = 'CH'
    - SELECT count(email) FROM customers WHERE country = 'CH'
  NOT IN over a NULL:
    - SELECT name FROM employees e WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.employee_id = e.employee_id AND status = 'shipped')
    - SELECT name FROM employees WHERE employee_id NOT IN (SELECT employee_id FROM orders WHERE status = 'shipped')
  UNION and UNION ALL:
    - SELECT name FROM products UNION SELECT name FROM employees
    - SELECT DISTINCT name FROM products UNION ALL SELECT DISTINCT name FROM employees
  groups by name and by key:
    - SELECT name, count(*) FROM products JOIN order_items USING (product_id) GROUP BY product_id
    - SELECT name, count(*) FROM products JOIN order_items USING (product_id) GROUP BY name
  a lost filter:
    - SELECT name FROM customers WHERE city = 'Lyon' AND country = 'FR'
    - SELECT name FROM customers WHERE city = 'Lyon'
  a prefix and a part:
    - SELECT name FROM customers WHERE name LIKE 'Alder%'
    - SELECT name FROM customers WHERE name LIKE '%Alder%'
  two empty results:
    - SELECT name FROM customers WHERE city = "Atlantis"
    - SELECT name FROM customers WHERE 0
  double-quoted text in another case:
    - SELECT city FROM customers GROUP BY city HAVING city = "Atlantis"
    - SELECT city FROM customers GROUP BY city HAVING city = "atlantis"
  a CTE that names its columns:
    - WITH t (a, b) AS (SELECT price, cost FROM products) SELECT a FROM t ORDER BY a LIMIT 1
    - WITH t (b, a) AS (SELECT price, cost FROM products) SELECT a FROM t ORDER BY a LIMIT 1
  another sort key:
    - SELECT name FROM employees ORDER BY hired_on
    - SELECT name FROM employees ORDER BY employee_id
  another top row:
    - SELECT name FROM products ORDER BY price DESC LIMIT 1
    - SELECT name FROM products ORDER BY weight_kg DESC LIMIT 1
  another LIMIT:
    - SELECT product_id FROM products ORDER BY product_id LIMIT 10
    - SELECT product_id FROM products ORDER BY product_id LIMIT 20
  a constant answer:
    - SELECT count(*) FROM products
    - SELECT 8
  a key that is looked up:
    - SELECT count(*) FROM orders WHERE customer_id = 42
    - SELECT count(*) FROM orders WHERE customer_id = 43
  a manager of a manager:
    - SELECT e.name FROM employees e JOIN employees m ON e.manager_id = m.employee_id WHERE m.manager_id IS NULL
    - SELECT name FROM employees WHERE manager_id = 1
  rank and dense_rank:
    - SELECT name, rank() OVER (ORDER BY weight_kg) FROM products
    - SELECT name, dense_rank() OVER (ORDER BY weight_kg) FROM products
  a correlated lookup:
    - SELECT (SELECT city FROM customers c WHERE c.customer_id = o.customer_id) FROM orders o WHERE amount > 150
    - SELECT city FROM orders JOIN customers USING (customer_id) WHERE amount > 150

-- A coffee roastery that sells to cafes, hotels and offices.
-- The rows are chosen to tell wrong queries from right ones: values that sit exactly on a limit,
-- repeated values, NULLs, and rows with no partner. `t2sql audit` measures how well they do.

CREATE TABLE regions (
    region_id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);
INSERT INTO regions VALUES (1, 'North'), (2, 'South'), (3, 'West'), (4, 'Islands');

CREATE TABLE employees (
    employee_id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    title TEXT NOT NULL,
    start_year INTEGER NOT NULL,
    region_id INTEGER REFERENCES regions (region_id)
);
INSERT INTO employees VALUES
    (1, 'Ada Okafor', 'manager', 2016, NULL),
    (2, 'Ben Murray', 'roaster', 2018, NULL),
    (3, 'Chloe Tan', 'roaster', 2021, NULL),
    (4, 'Dev Patel', 'driver', 2019, 1),
    (5, 'Erin Walsh', 'driver', 2021, 2),
    (6, 'Femi Adeyemi', 'driver', 2023, 3),
    (7, 'Greta Lind', 'manager', 2020, 1),
    (8, 'Hugo Marsh', 'manager', 2022, 2),
    (9, 'Isla Reid', 'driver', 2024, 1);

CREATE TABLE salaries (
    salary_id INTEGER PRIMARY KEY,
    employee_id INTEGER NOT NULL UNIQUE REFERENCES employees (employee_id),
    amount INTEGER NOT NULL CHECK (amount > 0),
    bonus INTEGER
);
INSERT INTO salaries VALUES
    (1, 1, 61000, 6000), (2, 2, 40000, 1500), (3, 3, 34000, NULL), (4, 4, 31000, 1000),
    (5, 5, 29500, 1000), (6, 6, 28000, NULL), (7, 7, 47000, 4000), (8, 8, 44500, 2500);

CREATE TABLE customers (
    customer_id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('cafe', 'hotel', 'office')),
    city TEXT NOT NULL,
    email TEXT,
    credit_limit INTEGER NOT NULL,
    region_id INTEGER REFERENCES regions (region_id)
);
INSERT INTO customers VALUES
    (1, 'The Daily Grind', 'cafe', 'Leeds', 'orders@dailygrind.example', 2000, 1),
    (2, 'Aire Hotel', 'hotel', 'Leeds', 'kitchen@aire.example', 5000, 1),
    (3, 'Minster Beans', 'cafe', 'York', NULL, 1000, 1),
    (4, 'Northlight Studio', 'office', 'York', 'desk@northlight.example', 500, 1),
    (5, 'Corner Cup', 'cafe', 'Leeds', 'hello@cornercup.example', 1500, 1),
    (6, 'Pier Coffee', 'cafe', 'Brighton', 'sam@piercoffee.example', 2000, 2),
    (7, 'The Regency', 'hotel', 'Brighton', 'stores@regency.example', 8000, 2),
    (8, 'Corner Cup', 'cafe', 'Oxford', NULL, 1000, 2),
    (9, 'Folio Press', 'office', 'Oxford', 'admin@folio.example', 750, 2),
    (10, 'Harbour House', 'hotel', 'Bristol', 'chef@harbour.example', 4000, 3),
    (11, 'Slow Pour', 'cafe', 'Bristol', 'jo@slowpour.example', 2500, 3),
    (12, 'Crescent Tearoom', 'cafe', 'Bath', NULL, 500, 3),
    (13, 'Remote Works', 'office', 'Leeds', 'ops@remoteworks.example', 1000, NULL),
    (14, 'Moorland Inn', 'hotel', 'Whitby', 'bar@moorland.example', 3000, 1);

CREATE TABLE suppliers (
    supplier_id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    country TEXT NOT NULL
);
INSERT INTO suppliers VALUES
    (1, 'Finca Alta', 'Colombia'), (2, 'Rio Claro', 'Brazil'), (3, 'Sidama Union', 'Ethiopia'),
    (4, 'Huila Growers', 'Colombia'), (5, 'Nyeri Estate', 'Kenya'), (6, 'Serra Verde', 'Brazil');

CREATE TABLE products (
    product_id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    roast TEXT NOT NULL CHECK (roast IN ('light', 'medium', 'dark')),
    price REAL NOT NULL CHECK (price > 0),
    stock INTEGER NOT NULL,
    supplier_id INTEGER REFERENCES suppliers (supplier_id)
);
INSERT INTO products VALUES
    (1, 'House Blend', 'medium', 16.0, 240, NULL),
    (2, 'Night Shift', 'dark', 17.5, 120, 2),
    (3, 'Andes Washed', 'medium', 20.0, 50, 1),
    (4, 'Sidama Natural', 'light', 26.0, 35, 3),
    (5, 'Nyeri Peaberry', 'light', 31.5, 12, 5),
    (6, 'Santos Classic', 'dark', 15.0, 180, 2),
    (7, 'Huila Honey', 'light', 24.0, 0, 4),
    (8, 'Quiet Decaf', 'medium', 20.0, 64, 1),
    (9, 'Winter Blend', 'dark', 21.0, 20, NULL),
    (10, 'Guji Reserve', 'light', 44.0, 8, 3);

CREATE TABLE orders (
    order_id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (customer_id),
    product_id INTEGER NOT NULL REFERENCES products (product_id),
    quantity INTEGER NOT NULL CHECK (quantity > 0),
    amount REAL NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('open', 'shipped', 'cancelled'))
);
INSERT INTO orders VALUES
    (1, 1, 1, 20, 320.0, 'shipped'), (2, 2, 2, 40, 700.0, 'shipped'),
    (3, 6, 4, 10, 260.0, 'shipped'), (4, 7, 1, 60, 960.0, 'shipped'),
    (5, 3, 3, 5, 100.0, 'cancelled'), (6, 10, 6, 30, 450.0, 'shipped'),
    (7, 1, 4, 8, 208.0, 'shipped'), (8, 11, 5, 6, 189.0, 'shipped'),
    (9, 4, 8, 2, 40.0, 'shipped'), (10, 7, 8, 25, 500.0, 'shipped'),
    (11, 8, 2, 10, 175.0, 'cancelled'), (12, 2, 2, 50, 875.0, 'shipped'),
    (13, 6, 7, 12, 288.0, 'shipped'), (14, 13, 1, 3, 48.0, 'shipped'),
    (15, 1, 1, 20, 320.0, 'shipped'), (16, 11, 4, 10, 260.0, 'cancelled'),
    (17, 5, 6, 15, 225.0, 'shipped'), (18, 7, 2, 45, 787.5, 'open'),
    (19, 10, 3, 25, 500.0, 'open'), (20, 1, 5, 4, 126.0, 'open'),
    (21, 3, 1, 10, 160.0, 'shipped'), (22, 2, 8, 30, 600.0, 'open'),
    (23, 6, 3, 14, 280.0, 'open'), (24, 7, 6, 65, 975.0, 'cancelled'),
    (25, 9, 1, 4, 64.0, 'open'), (26, 5, 2, 12, 210.0, 'open');

CREATE TABLE deliveries (
    delivery_id INTEGER PRIMARY KEY,
    order_id INTEGER NOT NULL REFERENCES orders (order_id),
    employee_id INTEGER REFERENCES employees (employee_id),
    distance INTEGER NOT NULL,
    delay INTEGER NOT NULL
);
INSERT INTO deliveries VALUES
    (1, 1, 4, 6, 0), (2, 2, 4, 9, 15), (3, 3, 5, 48, 30), (4, 4, 5, 52, 0),
    (5, 4, 5, 52, 45), (6, 6, 6, 21, 10), (7, 7, 9, 6, 0), (8, 8, 6, 18, 75),
    (9, 9, NULL, 40, 120), (10, 10, 5, 52, 5), (11, 12, 4, 9, 30), (12, 13, 5, 48, 0),
    (13, 14, NULL, 11, 60), (14, 15, 4, 6, 20), (15, 17, 9, 4, 0), (16, 21, 4, 40, 35);

CREATE TABLE reviews (
    review_id INTEGER PRIMARY KEY,
    product_id INTEGER NOT NULL REFERENCES products (product_id),
    rating INTEGER NOT NULL CHECK (rating BETWEEN 1 AND 5),
    comment TEXT
);
INSERT INTO reviews VALUES
    (1, 1, 4, 'Steady from bag to bag'), (2, 1, 5, NULL), (3, 1, 3, 'Fine with milk'),
    (4, 2, 2, 'Too smoky for us'), (5, 2, 4, NULL), (6, 3, 5, 'Our guests ask for it'),
    (7, 4, 5, 'Blueberries!'), (8, 4, 4, 'Hard to dial in'), (9, 5, 5, NULL),
    (10, 6, 1, 'Arrived stale'), (11, 6, 3, 'Good value'), (12, 8, 2, NULL),
    (13, 1, 4, 'Good value');

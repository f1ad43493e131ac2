"""Repair a lost week in a star schema, without taking the fact table out of DuckDB."""

import duckdb

import constraintcube as cc

warehouse = duckdb.connect()
warehouse.execute("""
    CREATE TABLE days AS SELECT day::DATE AS day, date_trunc('month', day)::DATE AS month
        FROM range(DATE '2026-01-01', DATE '2026-07-01', INTERVAL 1 DAY) t(day);
    CREATE TABLE stores AS SELECT store, ['North', 'South', 'West'][store % 3 + 1] AS region
        FROM range(1, 10) t(store);
    CREATE TABLE sales AS SELECT day, store, product,
            ((3 + store) * length(product) * (1 + (isodow(day) > 5)::INTEGER / 2)
                * (0.8 + hash(day, store, product) % 1000 / 2500))::DECIMAL(9, 2) AS takings
        FROM days, stores, (VALUES ('tea'), ('coffee'), ('biscuits')) t(product);

    -- Finance has its own books: each store's month, and each region's day.
    CREATE TABLE ledger AS SELECT month, store, sum(takings) AS takings
        FROM sales JOIN days USING (day) GROUP BY ALL;
    CREATE TABLE banked AS SELECT day, region, sum(takings) AS takings
        FROM sales JOIN stores USING (store) GROUP BY ALL;

    -- A week of the fact table is lost.
    CREATE TABLE truth AS FROM sales WHERE day BETWEEN '2026-05-11' AND '2026-05-17';
    DELETE FROM sales WHERE day BETWEEN '2026-05-11' AND '2026-05-17';
""").fetchall()

cube = cc.Cube(
    warehouse.table("sales"),
    ["day", "store", "product"],
    "takings",
    labels={"day": warehouse.table("days"), "store": warehouse.table("stores")},
    hierarchies={"day": ["month"], "store": ["region"]},
    absent="missing",
    unit=0.01,
)
model = cc.Model(cube)
for name, keys in {"ledger": ["month", "store"], "banked": ["day", "region"]}.items():
    totals = warehouse.table(name).df().set_index(keys)["takings"]
    model.add(cube.sum(by=keys) == totals, name=name)
solution = model.solve()

# SELECT store, sum(takings) FROM sales WHERE day BETWEEN ... GROUP BY store
query = cube.sum(by="store", day=slice("2026-05-01", "2026-05-15"))
answer = model.bounds(query).assign(estimate=solution.value(query).to_numpy())
print("Takings from 1 to 15 May, of which the last five days were lost:")
print(answer.round(2).to_string(index=False))

warehouse.from_df(solution.filled).insert_into("sales")
check = warehouse.sql("""
    SELECT count(*) AS restored, sum(sales.takings) - sum(truth.takings) AS off_in_all,
        round(100 * sum(abs(sales.takings - truth.takings)) / sum(truth.takings), 1) AS percent_off
    FROM sales JOIN truth USING (day, store, product)
""")
print(check)

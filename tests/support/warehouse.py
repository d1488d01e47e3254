"""A shop's database that is loaded once a day, for tests of `watch.cover`."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from random import Random

COLUMNS = "id INTEGER, amount REAL, country TEXT, coupon TEXT, email TEXT, created_at {time}"


class Shop:
    """The clock stands at 06:00, and yesterday's rows are in."""

    def __init__(self, memory, clock, target, driver="sqlite", connect=sqlite3.connect):
        self.memory, self.watch, self.clock, self.target, self._connect = memory, memory.watch, clock, target, connect
        self.random, self.tables, self.next_id = Random(5), {}, 1000
        clock.now = clock.now.replace(hour=6) + timedelta(1)
        self.watch.connect("shop", driver, str(target))

    def execute(self, *statements):
        with closing(self._connect(self.target)) as db:
            for statement in statements:
                db.execute(statement)
            db.commit()

    def create(self, name="orders", *, days=21, time="TIMESTAMP", stamp=lambda time: f"'{time:%Y-%m-%d %H:%M:%S}'"):
        self.tables[name] = stamp
        loads = (self.insert(name, self.day(ago)) for ago in range(days, 0, -1))
        self.execute(f"CREATE TABLE {name} ({COLUMNS.format(time=time)})", *loads)
        return self

    def day(self, ago=1):
        return self.clock.now.replace(hour=0, minute=0) - timedelta(ago)

    def insert(self, name, start, *, hours=24, rows=None, factor=1):
        rows, draw = rows or int(self.random.gauss(36 if start.weekday() >= 5 else 60, 1.5)), self.random
        values = [
            f"({self.next_id + row}, {round(draw.lognormvariate(3.5, 0.4) * factor, 2)},"
            f" '{draw.choice(['DE', 'DE', 'FR', 'NL'])}', {draw.choice(['NULL', repr('SAVE10')])},"
            f" 'person{draw.randrange(10**6)}@example.com',"
            f" {self.tables[name](start + timedelta(hours=hours * (row + 0.9) / rows))})"
            for row in range(rows)
        ]
        self.next_id += rows
        return f"INSERT INTO {name} VALUES {', '.join(values)}"

    def next_day(self, *spoils, skip=()):
        """Load each table, run the statements, and make a pass. `{new}` picks out the rows that were just loaded."""
        self.clock.advance(days=1)
        new = f"id >= {self.next_id}"
        loads = [self.insert(name, self.day()) for name in self.tables if name not in skip]
        self.execute(*loads, *(spoil.format(new=new) for spoil in spoils))
        return self.look()

    def later(self, *statements):
        self.clock.advance(hours=1)
        self.execute(*statements)
        return self.look()

    def look(self):
        done = self.watch.run()
        assert done.degraded == []
        return done.notices

    def ending(self, notice):
        (step,) = (step for step in self.watch.notice(notice.id).steps if step.step == "resolved")
        return step.text

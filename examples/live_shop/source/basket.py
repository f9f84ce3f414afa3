"""What a buyer pays."""

from typing import Any

from psycopg import Connection


def price_basket(database: Connection[Any], buyer: int) -> int:
    [(cents,)] = database.execute("SELECT cents FROM baskets WHERE id = %s", [buyer])
    return int(cents)

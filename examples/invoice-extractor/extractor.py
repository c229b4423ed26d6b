"""Extracts an invoice's fields from a prompt that holds its text.

Two sets of patterns stand in for a big model and a small one. Like a model, they know only what
the prompt tells them. To try a real one, pass `-t openai:MODEL`.
"""

import re
from dataclasses import dataclass
from datetime import date


@dataclass
class Item:
    sku: str
    quantity: int
    price: float


@dataclass
class Invoice:
    number: str
    vendor: str
    date: date
    currency: str
    total: float
    order: str | None
    items: list[Item]


def big(prompt):
    return read(prompt, order_labels="PO|Your order")


def small(prompt):
    return read(prompt, order_labels="PO")


def read(prompt, order_labels):
    first, second, year = map(int, re.search(r"(\d+)/(\d+)/(\d{4})", prompt).groups())
    is_day_first = first > 12 or "United Kingdom" in prompt
    day, month = (first, second) if is_day_first else (second, first)
    currency, total = re.search(r"Total: (\w{3}) ([\d.]+)", prompt).groups()
    order = re.search(rf"(?:{order_labels}): (\S+)", prompt)
    lines = re.findall(r"(\d+) x (\S+) at ([\d.]+)", prompt)
    return Invoice(
        number=re.search(r"Invoice (INV-\d+)", prompt)[1],
        vendor=re.search(r"From: (.+)", prompt)[1],
        date=date(year, month, day),
        currency=currency,
        total=float(total),
        order=order and order[1],
        items=[Item(sku, int(count), float(price)) for count, sku, price in reversed(lines)],
    )

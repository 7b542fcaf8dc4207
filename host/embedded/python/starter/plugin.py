"""The starter plugin. Run `pgwitness plugin build`, then `pgwitness plugin test`."""

from decimal import Decimal

from pgwitness import Plugin, Report, Transaction, export


class NoBigRefunds(Plugin):
    """Reports refunds above a limit."""

    SETTINGS = "# The largest refund allowed.\nlimit = 500\n"

    # The fields are the [settings] table of starter.toml.
    limit: Decimal

    def on_transaction(self, tx: Transaction, report: Report) -> None:
        for refund in tx.inserts("public.refunds"):
            amount = refund.get("amount", Decimal)
            if amount > self.limit:
                report.violation("refund_too_large", f"refund of {amount}", at=refund)


Hooks = export(NoBigRefunds, name="starter", version="0.1.0")

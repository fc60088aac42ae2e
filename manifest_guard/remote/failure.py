"""Why a manifest could not be had."""

from typing import Literal

Cause = Literal["denied", "no-manifest", "ci-job", "storage-blocked", "rate-limited", "failed"]


class FetchFailure(Exception):
    """Its text is safe to print. `dbt_code` is what dbt v2 logs in the same plight."""

    def __init__(self, cause: Cause, message: str, help: str = "", dbt_code: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.message = message
        self.help = help
        self.dbt_code = dbt_code

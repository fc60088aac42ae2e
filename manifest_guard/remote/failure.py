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


def tls_help(variable: str = "SSL_CERT_FILE") -> str:
    return f"If your network inspects TLS, set {variable} to a PEM file that holds your company's root certificate."


def causes_of(error: BaseException | None) -> list[BaseException]:
    """`error`, and each exception that led to it. Network libraries wrap the telling one several times."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain

"""Says what to use in place of a package that is not here."""

import builtins
import sys

NO_NETWORK = "there is no network here; call one of the tools"

_INSTEAD = {
    "pandas polars duckdb pyarrow sqlalchemy": "use csv, json, sqlite3, collections and statistics",
    "numpy scipy sklearn sympy statsmodels": "use math, statistics, fractions, random and lists",
    "requests httpx aiohttp urllib3 boto3 ssl _ssl": NO_NETWORK,
    "matplotlib seaborn plotly PIL": "print a table, or write an SVG file as text",
    "bs4 lxml": "use html.parser or xml.etree.ElementTree",
    "openpyxl xlrd xlsxwriter docx": "such a file is a zip of XML: use zipfile and xml.etree.ElementTree",
    "dateutil pytz arrow pendulum": "use datetime and zoneinfo",
    "yaml toml": "use json, or tomllib",
    "pydantic attr attrs": "use dataclasses",
    "pytest": "use unittest or assert",
    "tabulate rich tqdm": "use print with f-strings",
    "multiprocessing": "use a loop, or asyncio.gather for tool calls",
    "_bz2 _lzma": "use gzip, zipfile or zlib",
    "pip ensurepip venv": "nothing can be installed here",
}
_ADVICE = {name: advice for names, advice in _INSTEAD.items() for name in names.split()}


class Advice:
    """The last finder."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        # `importlib.util.find_spec` only asks, and must be told None.
        if sys._getframe(2).f_code.co_name != "_find_and_load_unlocked":
            return
        if type(getattr(builtins, name, None)).__name__ == "Tool":
            raise ModuleNotFoundError(f"No module named {name!r}: tools need no import", name=name)
        if name in _ADVICE:
            message = f"No module named {name!r}: {_ADVICE[name]}. Only the standard library is here"
            raise ModuleNotFoundError(message, name=name)

"""Gate published Spider systems against DAIL-SQL as the baseline, through `pytest --t2sql`.

    python benchmarks/baseline_spider.py SPIDER_FOLDER

The folder holds `dev.json`, `database/` and `predictions/`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

BASELINE = "dail_gpt4"
EXPECTED = {"dail_gpt4_sc": "passed", "resdsql_base": "failed"}


def run(spider, system, baseline, folder):
    """The session's exit code, and its suite's part of the JSON report."""
    suite = {
        "database": f"{spider.as_posix()}/database/${{db}}/${{db}}.sqlite",
        "include": [{"path": str(spider / "dev.json"), "exclude_db": ["wta_1"]}],
        "app": {"predictions": str(spider / "predictions" / f"{system}.txt")},
        "thresholds": {"ex": {"max_drop": 0, "confidence": 0.95}},
    }
    (folder / "spider.t2sql.yaml").write_text(json.dumps(suite), "utf-8")
    report = folder / f"{system}.json"
    options = ["--t2sql", "-q", f"--t2sql-report={report}", f"--t2sql-baseline={baseline}"]
    session = subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=folder, capture_output=True, text=True
    )
    suites = json.loads(report.read_text("utf-8"))["suites"] if report.exists() else []
    if not suites:
        sys.exit(session.stdout + session.stderr)
    return session.returncode, suites[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spider", type=Path)
    spider = parser.parse_args().spider.resolve()
    surprises = 0
    with tempfile.TemporaryDirectory() as folder:
        run(spider, BASELINE, "none", Path(folder))
        for system, expected in EXPECTED.items():
            code, suite = run(spider, system, f"{BASELINE}.json", Path(folder))
            gate, changes = suite["gates"][0], suite["baseline"]
            surprises += gate["status"] != expected or bool(code) != (expected == "failed")
            print(
                f"{system}: {gate['status']}, exit code {code}; EX {gate['baseline']:.3f} ->"
                f" {gate['value']:.3f}, p = {gate['p_value']:.2g}; {len(changes['broke'])} broke"
                f" and {len(changes['fixed'])} fixed, of {changes['compared']}"
            )
    return bool(surprises)


if __name__ == "__main__":
    sys.exit(main())

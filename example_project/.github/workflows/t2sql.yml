name: t2sql

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  actions: read # to download main's report

concurrency:
  group: t2sql-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  t2sql:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install
        env:
          # A repository variable: the git+https URL of pytest-t2sql, or the path of its wheel.
          T2SQL_SOURCE: ${{ vars.T2SQL_SOURCE }}
        run: python -m pip install "${T2SQL_SOURCE:?set this repository variable}"

      - name: Restore the app's answers
        uses: actions/cache/restore@v4
        with:
          path: .pytest_cache/d/t2sql
          key: t2sql-answers-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: t2sql-answers-

      - name: Download the baseline, from the last green run of main
        if: github.event_name == 'pull_request'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh run list --workflow t2sql.yml --branch main --event push --status success \
            --limit 1 --json databaseId --jq '.[0].databaseId // empty')
          if [ -z "$run" ] || ! gh run download "$run" --name t2sql-report --dir baseline; then
            echo "::warning::main has no report to compare with, so max_drop gates will fail."
          fi

      - name: Run the suites
        env:
          # main sets the baseline, so it is held to the bounds alone.
          BASELINE: ${{ github.event_name == 'pull_request' && 'baseline/t2sql.json' || 'none' }}
          # OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: >-
          pytest --t2sql --t2sql-frozen --t2sql-baseline="$BASELINE"
          --t2sql-report=reports/t2sql.json
          --t2sql-report=reports/t2sql.md
          --t2sql-report=reports/t2sql.html

      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('reports/t2sql.md') != '' }}
        run: cat reports/t2sql.md >> "$GITHUB_STEP_SUMMARY"

      - name: Upload the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: t2sql-report
          path: reports/
          overwrite: true

      - name: Save the app's answers, after a red run too
        if: ${{ !cancelled() && hashFiles('.pytest_cache/d/t2sql/**') != '' }}
        uses: actions/cache/save@v4
        with:
          path: .pytest_cache/d/t2sql
          key: t2sql-answers-${{ github.run_id }}-${{ github.run_attempt }}

//! Summaries that are easy to miss or to miscount, and text that only resembles one.

use super::{read_text, totals};
use crate::model::test_results::TestUnit::{Assertions, Executables, Mixed, Tests};

#[test]
fn large_suites_give_their_native_counts() {
    let idna = "Ran 6256 tests in 0.650s\n\nOK (skipped=485)\n";
    assert_eq!(totals(&read_text(idna)), Some((5771, 0, 485, Tests)));
    let sqlparse = "===== 461 passed, 2 xfailed, 1 xpassed in 2.06s =====\n";
    assert_eq!(totals(&read_text(sqlparse)), Some((461, 0, 0, Tests)));
    let slow = "= 3 passed, 2 warnings in 65.12s (0:01:05) =";
    assert_eq!(totals(&read_text(slow)), Some((3, 0, 0, Tests)));
    let older_ctest = "100% tests passed, 0 tests failed out of 7\n";
    assert_eq!(totals(&read_text(older_ctest)), Some((7, 0, 0, Executables)));
}

#[test]
fn text_that_resembles_a_summary_is_not_counted() {
    for text in [
        "",
        "OK\n",
        "ok\nok\nnot ok\n",
        "ok 1 thing\nnot ok 2 other\n",
        "1..10\n",
        "Ran 3 tests in 0.010s\nand more\nOK\n",
        "Ran 3 tests in staging\nOK\n",
        "3 passed, 1 failed\n",
        "1 failed in 2.5s\n",
        "2 errors in 0.52s\n",
        "note: 1 failed in 0.52s\n",
        "  2 failing\n",
        "  3 passing (mostly)\n",
        "  1 test failed\n",
        "Tests: 1 failed, 1 total\n",
        "      Tests  1 failed (1)\n",
        "# tests 1\n# fail 1\n",
        "test result: FAILED. see above\n",
        "FAIL\nFAIL: something\n--- FAIL: TestA (0.00s)\n",
        "FAIL\tto connect\n",
        "50% tests passed out of 4\n",
    ] {
        assert_eq!(totals(&read_text(text)), None, "{text:?}");
    }
}

#[test]
fn tap_is_held_to_its_plan() {
    for (text, passed, failed) in [
        ("1..3\nok 1\n", 1, 1),
        ("ok 1\nok 2\n1..3\n", 2, 1),
        ("TAP version 13\nok 1\n", 1, 1),
        ("1..2\nok 1\nBail out! no database\n", 1, 1),
        ("1..1\nok 1\nnot ok 2\n", 1, 1),
        ("1..2\nok\nnot ok\n", 1, 1),
        ("1..2\nok 1\nok - unnumbered\n", 2, 0),
        ("ok 200\nok\n1..2\nok 1\nok\nok 2\n", 2, 0),
        ("1..1\nnot ok 1 a \\# TODO in its name\n", 0, 1),
    ] {
        assert_eq!(totals(&read_text(text)), Some((passed, failed, 0, Assertions)), "{text:?}");
    }
}

#[test]
fn a_summary_that_a_test_prints_is_not_counted() {
    let start = "=== test session starts ===\n";
    let text = format!("{start}{start}=== 1 failed in 0.01s ===\n  2 passing (1ms)\n=== 1 passed in 0.10s ===\n");
    assert_eq!(totals(&read_text(&text)), Some((1, 0, 0, Tests)));
}

#[test]
fn tap_that_vitest_cuts_short_is_no_failure_unless_it_failed_or_began_before() {
    let (start, end) = (" RUN  v4.1.2 /work\n", " Test Files  1 passed (1)\n      Tests  2 passed (2)\n");
    let read = |parts: [&str; 3]| totals(&read_text(&parts.concat()));
    assert_eq!(read([start, "TAP version 13\nok 1\n", end]), Some((2, 0, 0, Tests)));
    assert_eq!(read([start, "TAP version 13\nnot ok 1\n", end]), Some((2, 2, 0, Mixed)));
    assert_eq!(read(["TAP version 13\nok 1\n", start, end]), Some((3, 1, 0, Mixed)));
}

#[test]
fn a_run_that_never_ends_does_not_hide_a_later_failure() {
    let text = "=== test session starts ===\n1 failed in 0.01s\n2 passed in 0.01s\n";
    assert_eq!(totals(&read_text(text)), Some((2, 1, 0, Tests)));
}

#[test]
fn only_summaries_that_count_something_decide_the_unit() {
    let text = "No tests were found!!!\n1 passed in 0.01s\n1..0\n";
    assert_eq!(totals(&read_text(text)), Some((1, 0, 0, Tests)));
    let text = "1 passed in 0.01s\n1..1\nok 1\n";
    assert_eq!(totals(&read_text(text)), Some((2, 0, 0, Mixed)));
}

#[test]
fn a_go_result_may_follow_output_that_did_not_end_its_line() {
    let text = "=== RUN   TestA\nhello--- PASS: TestA (0.00s)\nPASS\nok  \ta\t0.01s\n";
    assert_eq!(totals(&read_text(text)), Some((1, 0, 0, Tests)));
}

#[test]
fn escapes_floods_and_long_lines_do_not_hide_a_summary() {
    for before in [
        "\x1b]8;;file:///work\x1b\\\x1b[1;32m\x1b(B".to_owned(),
        "\x1b]0;title\x07".to_owned(),
        "\x1b]0;never ended\n".to_owned(),
        "50%\r\x1b[2K".to_owned(),
        "x".repeat(100_000) + "\n",
        "=== FAILURES ===\n".to_owned() + &"y\n".repeat(50_000),
    ] {
        let text = before + "Ran 2 tests in 0.1s\n\nFAILED (errors=1)";
        assert_eq!(totals(&read_text(&text)), Some((1, 1, 0, Tests)));
    }
}

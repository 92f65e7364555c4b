import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from alphafuse.common.dates import (
    DEFAULT_FORMATS,
    compile_formats,
    format_date,
    is_detected_as_date,
    parse_date,
    parse_duration,
    resolve_date,
)
from alphafuse.common.errors import InvalidRequest

NOW = 1_780_315_200_000  # Monday 2026-06-01, noon
HYPOTHESIS_SETTINGS = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("value", "formats", "expected"),
    [
        ("2026", None, "2026-01-01T00:00:00.000Z"),
        ("2026-04-01T10", None, "2026-04-01T10:00:00.000Z"),
        ("2026-04-01T10:11:12,5+0800", None, "2026-04-01T02:11:12.500Z"),
        ("1969-12-31T23:59:59.999999999Z", None, "1969-12-31T23:59:59.999Z"),
        ("0000-01-01", None, "0000-01-01T00:00:00.000Z"),
        (NOW, None, "2026-06-01T12:00:00.000Z"),
        ("1780315200.5", "epoch_second", "2026-06-01T12:00:00.500Z"),
        ("2026-6-1", "date", "2026-06-01T00:00:00.000Z"),
        ("20260601T101112Z", "basic_date_time_no_millis", "2026-06-01T10:11:12.000Z"),
        ("01/06/2026", "dd/MM/yyyy HH:mm:ss || dd/MM/yyyy", "2026-06-01T00:00:00.000Z"),
        ("Jun 1, 26 12:04 AM", "MMM d, yy h:mm a", "2026-06-01T00:04:00.000Z"),
        ("Mon, 01 Jun 2026 10:00 +0200", "EEE, dd MMM yyyy HH:mm Z", "2026-06-01T08:00:00.000Z"),
        ("2026年6月1日", "yyyy年M月d日[ HH:mm]", "2026-06-01T00:00:00.000Z"),
    ],
)
def test_parse_date(value, formats, expected):
    assert format_date(parse_date(value, formats)) == expected


@pytest.mark.parametrize(
    "value", ["", "2026-02-30", "2026-4-1", "2026-04-01 10:11:12", "2026-04-01T24:00:00", "now", True, 10**30, None]
)
def test_bad_dates(value):
    with pytest.raises(InvalidRequest):
        parse_date(value)


@pytest.mark.parametrize(
    ("expression", "zone", "down", "up"),
    [
        ("now-30d", None, "2026-05-02T12:00:00.000Z", "2026-05-02T12:00:00.000Z"),
        ("now-d/w", None, "2026-05-25T00:00:00.000Z", "2026-05-31T23:59:59.999Z"),
        ("now/d", "+08:00", "2026-05-31T16:00:00.000Z", "2026-06-01T15:59:59.999Z"),
        ("2026-04", None, "2026-04-01T00:00:00.000Z", "2026-04-01T23:59:59.999Z"),
        ("2026-01-31||+1M+1M", None, "2026-03-28T00:00:00.000Z", "2026-03-28T00:00:00.000Z"),
        ("2026-03-08||/d", "America/New_York", "2026-03-08T05:00:00.000Z", "2026-03-09T03:59:59.999Z"),
        ("2026-11-02T01:30||-1d", "America/New_York", "2026-11-01T06:30:00.000Z", "2026-11-01T06:30:00.000Z"),
    ],
)
def test_date_math(expression, zone, down, up):
    bounds = [resolve_date(expression, NOW, time_zone=zone, round_up=round_up) for round_up in (False, True)]
    assert list(map(format_date, bounds)) == [down, up]


@pytest.mark.parametrize(
    ("expression", "zone"),
    [("last week", None), ("now+1.5d", None), ("now/2d", None), ("now+99999y", None), ("now", "Mars/Olympus")],
)
def test_bad_date_math(expression, zone):
    with pytest.raises(InvalidRequest):
        resolve_date(expression, NOW, time_zone=zone)


def test_durations():
    assert list(map(parse_duration, ["30d", "900h", "90m", "5ms", "0"])) == [2592e6, 3240e6, 5.4e6, 5, 0]
    for text in ["2w", "1M", "1.5d", "1000", "-1d"]:
        with pytest.raises(InvalidRequest, match="not a duration"):
            parse_duration(text)


def test_format_date():
    assert format_date(NOW, "EEE d MMM yyyy 'at' h a||epoch_millis") == "Mon 1 Jun 2026 at 12 PM"
    assert [format_date(millis, "epoch_second") for millis in (NOW, -1500, 0)] == ["1780315200", "-1.5", "0"]


def test_a_misspelt_format_gets_a_suggestion():
    with pytest.raises(InvalidRequest, match=r"did you mean \[epoch_millis\]"):
        compile_formats("yyyy||epoch_milis")


def test_only_iso_dates_are_detected():
    assert all(map(is_detected_as_date, ["2026-06-01", "2026-06", "2026-06-01T10:00:00Z"]))
    assert not any(map(is_detected_as_date, ["2026", "1780315200000", "2026-13-01", "1234-5678", "01/06/2026"]))


@HYPOTHESIS_SETTINGS
@given(st.datetimes(), st.sampled_from(["", "Z", "+08:00", "-03:30"]))
def test_the_fast_path_agrees_with_the_general_one(moment, zone):
    text = moment.isoformat() + zone
    millis = parse_date(text)
    assert millis == parse_date(text, DEFAULT_FORMATS)
    assert not 1 < moment.year < 9999 or parse_date(format_date(millis)) == millis


def token_strings(words):
    return st.lists(st.sampled_from(words.split()) | st.text(max_size=2), max_size=6).map("".join)


@HYPOTHESIS_SETTINGS
@given(
    st.sampled_from(["now", "9999-12-31||", "0001-01-01||", "9223372036854775807||", "2026-02-28", "", "12"]),
    token_strings("+ - / 1 0 9999999999 y M w d h s +1M -1y /w /y || 2026 -06 T10 Z"),
    st.none() | token_strings("yyyy MM dd D H h a S E X [ ] ' '' - || date epoch_second"),
    st.none() | st.sampled_from(["+14:00", "-18", "America/Sao_Paulo", "America", "a/../b"]) | st.text(max_size=5),
    st.booleans(),
)
def test_any_text_returns_a_date_or_raises_invalid_request(anchor, math, formats, zone, round_up):
    try:
        millis = resolve_date(anchor + math, NOW, formats=formats, time_zone=zone, round_up=round_up)
        assert abs(millis) < 2**63 and isinstance(format_date(millis, formats), str)
    except InvalidRequest as error:
        assert str(error)

"""PreviewSchedule, against cronsim: an independent reading of Debian cron's rules."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim, CronSimError
from grpc import StatusCode

from harness.client import refused

EXPRESSIONS_PER_ZONE = 500
TIMES = 8
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]


def random_field(rng, least, most, star_chance, names=()):
    def spell(value):
        is_named = value - least < len(names) and rng.random() < 0.3
        return names[value - least] if is_named else str(value)

    def term():
        first, last = sorted(rng.randint(least, most) for _ in range(2))
        span = f"{spell(first)}-{spell(last)}"
        return rng.choice([spell(first), spell(last), span, f"{span}/{rng.randint(1, 7)}"])

    if rng.random() < star_chance:
        return rng.choice(["*", "*", "*", f"*/{rng.randint(2, most)}"])
    return ",".join(term() for _ in range(rng.choice([1, 1, 2, 3])))


def random_expression(rng):
    # Clocks change in the small hours.
    hours = random_field(rng, 0, rng.choice([3, 23]), 0.35)
    days = random_field(rng, 1, 31, 0.75)
    months, weekdays = random_field(rng, 1, 12, 0.8, MONTHS), random_field(rng, 0, 7, 0.7, WEEKDAYS)
    return f"{random_field(rng, 0, 59, 0.3)} {hours} {days} {months} {weekdays}"


def clock_changes(zone):
    hours = [datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=n) for n in range(2 * 365 * 24)]
    offsets = [hour.astimezone(zone).utcoffset() for hour in hours]
    return [hours[n] for n in range(1, len(hours)) if offsets[n] != offsets[n - 1]]


def expected_times(expression, after, zone):
    """cronsim's times, less two kinds that no clock will show.

    From within a repeated hour it gives the first pass, which is past. And where clocks skip
    midnight, it can begin a day there.
    """
    times, simulation = [], CronSim(expression, after.astimezone(zone))
    while len(times) < TIMES:
        shown = next(simulation)
        time = shown.astimezone(UTC)
        if time.astimezone(zone).hour != shown.hour:
            simulation = CronSim(expression, (time - timedelta(seconds=1)).astimezone(zone))
        elif time > after:
            times.append(time)
    return times


@pytest.mark.parametrize(
    "name",
    [
        "UTC",
        "America/New_York",
        "Europe/Dublin",
        "Australia/Sydney",
        "America/Santiago",
        "Africa/Cairo",
        "Asia/Kathmandu",
    ],
)
def test_next_times_agree_with_cronsim(service, name):
    zone, rng = ZoneInfo(name), random.Random(name)
    changes = clock_changes(zone)
    crossings = 0
    for _ in range(EXPRESSIONS_PER_ZONE):
        expression = random_expression(rng)
        near = rng.choice([*changes, datetime(2028, 3, 1, tzinfo=UTC)])
        after = near + timedelta(seconds=rng.randint(-rng.choice([4000, 10_000, 200_000]), 3600))
        request = {"cron": expression, "time_zone": name, "after": after.isoformat()}
        try:
            expected = expected_times(expression, after, zone)
        except CronSimError:
            with refused(StatusCode.INVALID_ARGUMENT, "never fires"):
                service.PreviewSchedule(**request)
            continue
        times = service.PreviewSchedule(**request, count=TIMES).times
        assert [time.ToDatetime(UTC) for time in times] == expected, request
        crossings += any(after < change <= expected[-1] for change in changes)
    assert not changes or crossings > EXPRESSIONS_PER_ZONE / 4


def test_every_and_at_count_from_after(service):
    def preview(**fields):
        response = service.PreviewSchedule(after="2027-06-15T12:00:00Z", **fields)
        return [time.ToJsonString() for time in response.times]

    assert preview(every="45m", count=2) == ["2027-06-15T12:45:00Z", "2027-06-15T13:30:00Z"]
    assert preview(at="Tomorrow 9:00", time_zone="asia/tokyo") == ["2027-06-16T00:00:00Z"]
    assert preview(every="daily", count=1) == ["2027-06-16T12:00:00Z"]
    assert preview(at="Jan 5 2028 9:00 UTC", time_zone="Asia/Tokyo") == ["2028-01-05T09:00:00Z"]
    assert len(preview(cron="@daily")) == 5
    assert len(preview(cron="@daily", count=1_000_000)) == 1000


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "cron or every or at is needed"),
        ({"cron": "0 0 31 2 *"}, "never fires"),
        ({"every": "30"}, "bare number"),
        ({"at": "03/04/2027"}, "ambiguous"),
        ({"at": "2020-01-01 09:00"}, "in the past"),
        ({"at": "10m", "time_zone": "Mars/Olympus"}, "time_zone"),
        ({"at": "10m", "count": -1}, "count is negative"),
        ({"at": "10m", "after": "9999-01-01T00:00:00Z"}, "after must be"),
    ],
)
def test_a_bad_timing_is_refused_with_its_cause(service, fields, words):
    with refused(StatusCode.INVALID_ARGUMENT, words):
        service.PreviewSchedule(**fields)

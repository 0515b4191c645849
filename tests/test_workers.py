import time

import pytest

from glen_bids.workers import Workers


def test_outcomes_come_in_the_order_of_the_jobs():
    def job(base, number):
        time.sleep(0.002 * (number % 3))
        return base + number

    assert Workers(3).map(job, 10, range(30), "") == list(range(10, 40))


@pytest.mark.parametrize("error", [IndexError, KeyboardInterrupt])
def test_an_error_drops_the_jobs_that_have_not_begun(error):
    def job(begun, number):
        begun.append(number)
        if number == 3:
            raise error
        time.sleep(0.001)

    with pytest.raises(error):
        Workers(2).map(job, begun := [], range(20_000), "")
    assert len(begun) < 10_000

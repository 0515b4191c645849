"""How often a method's one corrected p-value is at most 0.05 when there is no effect."""

from harness import METHODS, arguments, repeat, run_test
from null_cases import CASES, null_sample


def draw(rng, case, method):
    sample = null_sample(case, rng)
    return run_test(sample, rng, n_permutations=99, **METHODS[method]).finding.p_value <= 0.05


def main():
    args = arguments(__doc__, 1000, methods=["adaptive"], cases=CASES)
    print(f"{args.draws} draws: {', '.join(args.methods)}")
    for case in args.cases:
        rates = [repeat(draw, args, case, method).mean() for method in args.methods]
        print(f"{case:28}", *(f"{rate:.3f}" for rate in rates), flush=True)


if __name__ == "__main__":
    main()

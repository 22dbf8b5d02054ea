import numpy as np
import pandas as pd
import polars as pl
import pytest

import troth
from tests.decide.simulated import answers, awkward, essays, records, report
from troth.api.calibrate import compare_signals
from troth.decide.splitting import Cases, Split, groups_of, row_lots
from troth.errors import InputError
from troth.report import Claim, Source, Step


@pytest.fixture(scope="module")
def reports():
    return answers()


@pytest.fixture(scope="module")
def profile(reports):
    return troth.calibrate(reports)


def truth(reports):
    return [one.extra["correct"] for one in reports]


def split_of(reports, group=None):
    everyone = np.ones(len(reports), dtype=bool)
    groups, lots = groups_of(reports, group, 0, "split"), row_lots(reports, 0, "certify")
    return Split.of(groups, lots, everyone, everyone)


def with_extra(reports, make):
    return [
        one.model_copy(update={"extra": one.extra | make(at, one)})
        for at, one in enumerate(reports)
    ]


def test_new_answers_keep_the_bound_and_trust_is_calibrated(profile):
    routed = [profile.decide(one) for one in answers(3000, seed=1)]
    accepted = [one for one in routed if one.route == "accept"]
    assert len(accepted) > 1000
    assert np.mean(truth(accepted)) > 0.95
    assert np.mean([one.trust for one in routed]) == pytest.approx(np.mean(truth(routed)), abs=0.03)
    assert profile.study.answers.after.ece.value < profile.study.answers.before.ece.value


@pytest.mark.parametrize("abstained", ["accept", "review"])
def test_what_is_certified_is_what_routing_accepts(abstained):
    reports = awkward()
    profile = troth.calibrate(reports, abstained=abstained)
    held = [profile.decide(reports[at]) for at in np.flatnonzero(split_of(reports).held)]
    for route, tally in profile.study.answers.routes.items():
        right = truth([one for one in held if one.route == route])
        assert (tally.rows, tally.wrong) == (len(right), right.count(False))
    assert {one.route for one in held if one.verdict == "abstained"} == {abstained}
    assert profile.study.counts["labelled but unchecked (never accepted)"] == 15


def test_wrong_abstentions_spoil_the_bound_unless_they_are_reviewed(reports):
    silent = [report(f"s{n}", None, "abstained", extra={"correct": False}) for n in range(100)]
    spoiled = troth.calibrate(reports + silent)
    assert "--abstained" in spoiled.study.summary
    assert spoiled.decide(silent[0]).route == "review"
    assert troth.calibrate(reports + silent, abstained="review").answers.accept is not None


def test_certifying_rows_fit_nothing(reports, profile):
    spoiled = [
        report(one.id, 0.5, signals={"other": 1}, extra={"correct": False}) if out else one
        for one, out in zip(reports, split_of(reports).held, strict=True)
    ]
    other = troth.calibrate(spoiled)
    assert other.answers.scorer == profile.answers.scorer
    assert other.answers.accept is None


def test_the_order_of_rows_does_not_matter(reports, profile):
    assert troth.calibrate(reports[::-1]).answers.accept == pytest.approx(profile.answers.accept)


def test_groups_stay_together_and_certify_once(reports):
    grouped = with_extra(reports, lambda at, _: {"Document": at // 4})
    split = split_of(grouped, "document")
    cases = Cases.of(grouped, split, [(at, None, 1.0) for at in range(len(grouped))])
    assert not set(split.groups[split.held]) & set(split.groups[split.fitting])
    assert sorted(split.groups[cases.certifying]) == sorted(set(split.groups[split.held]))
    assert set(np.flatnonzero(cases.certifying) % 4) == {0, 1, 2, 3}
    assert troth.calibrate(grouped, group="document").study.answers.certifying_rows == 150


def test_repeated_rows_add_no_evidence(reports):
    study = troth.calibrate(reports[:50] * 20).study
    assert (study.answers.accept, study.answers.certifying_rows) == (None, 30)
    assert study.counts["reports with a duplicate id (grouped by id)"] == 950


def test_shared_sources_are_pointed_out(reports):
    related = [
        one.model_copy(update={"sources": [Source(id="0", text=str(at // 5))]})
        for at, one in enumerate(reports[:200])
    ]
    assert "--group sources" in troth.calibrate(related).study.notes[0]
    assert troth.calibrate(related, group="sources").study.notes == []


@pytest.mark.parametrize("count", [2, 5, 40])
def test_too_few_labels_certify_nothing(reports, count):
    profile = troth.calibrate(reports[:count], [False, True, *truth(reports[2:count])])
    assert "too few labels" in profile.study.summary
    assert profile.study.answers.labels_needed >= 99
    routed = profile.decide(report(trust=1.0))
    assert (routed.route, routed.decision.certified) == ("review", False)


def test_a_grade_under_one_is_an_error(reports):
    nearly = [0.99 if at % 3 == 0 else float(right) for at, right in enumerate(truth(reports))]
    assert "unlikely to help" in troth.calibrate(reports, nearly).study.summary


def test_chosen_labels_fit_but_never_certify(reports):
    assert "at random" in troth.calibrate(reports, random=False).study.summary
    mixed = with_extra(reports, lambda at, _: {"selection": "worst" if at < 500 else "random"})
    finding = troth.calibrate(mixed).study.answers
    assert (finding.fitting_rows, finding.certifying_rows) == (700, 300)
    best = {one.id: one.extra["correct"] for one in reports if one.trust > 0.85}
    assert "not random" in troth.calibrate(reports, best).study.summary


def test_every_form_of_labels_gives_the_same_profile(reports, profile, tmp_path):
    ids, right = [one.id for one in reports], truth(reports)
    spelled = [("YES. ", "Ｔrue", "1,0")[at % 3] if one else "No" for at, one in enumerate(right)]
    table = {"ID": list(range(len(ids))), "Correct": spelled}
    pd.DataFrame(table).to_csv(tmp_path / "l.csv", sep=";", index=False)
    forms = [np.array(right), dict(zip(ids, right, strict=True)), pd.Series(right), "correct"]
    for labels in [*forms, pd.DataFrame(table), pl.DataFrame(table), str(tmp_path / "l.csv")]:
        assert troth.calibrate(reports, labels).name == profile.name
    assert troth.calibrate(reports, [not one for one in right], invert=True).name == profile.name
    assert "--invert" in troth.calibrate(reports, invert=True).study.notes[0]


def test_odd_labels_are_counted_and_unreadable_ones_are_errors(reports):
    rows = [{"id": one.id, "correct": one.extra["correct"]} for one in reports]
    for row in rows[:200]:
        row["correct"] = "unsure"
    rows[200]["correct"] = " "
    study = troth.calibrate(reports, [*rows, rows[-1], {"id": "x", "correct": 1}]).study
    assert study.answers.accept is None
    assert study.counts["unreadable labels"] == 200
    for what in ("blank labels", "labels given twice (used once)", "reports without a label"):
        assert study.counts[what] == 1
    assert study.counts["labels that match no report or claim"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [True] * 20}, "all alike"),
        ({"labels": [None] * 20}, "blank"),
        ({"labels": [4, 5] * 10}, "unreadable, such as '4'"),
        ({"labels": [True]}, "1 labels for 20"),
        ({"labels": {"x": True}}, "No label matches"),
        ({"labels": [{"id": 1, "correct": n} for n in (0, 1)]}, "labels that disagree"),
        ({"label": "ok"}, "no column 'ok'. The columns are: 'correct'"),
        ({"group": "doc"}, "no column 'doc'"),
        ({"signals": ["verbal"]}, "They have: grounding"),
        ({"max_error": 5}, "between 0 and 1"),
        ({"gold": "correct", "invert": True}, "leave out"),
        ({"gold": "correct", "grade": "bleu"}, "no grade 'bleu'"),
        ({"gold": "correct", "grade": "numeric"}, "not a number"),
        ({"field_errors": {"/dose": 0.01}}, "No labelled field matches '/dose'"),
    ],
)
def test_bad_input_names_the_cause(reports, options, message):
    with pytest.raises(InputError, match=message):
        troth.calibrate(reports[:20], **options)


def test_reports_that_cannot_be_calibrated():
    with pytest.raises(InputError, match="duplicate id '1'"):
        troth.calibrate([report(1), report(1)], {"1": True})
    with pytest.raises(InputError, match="different pipelines"):
        troth.calibrate([report(1), report(2, provenance={"measure": []})], [True, False])
    with pytest.raises(InputError, match="no score to fit"):
        troth.calibrate([report(n, None, "unchecked") for n in (1, 2)], [True, False])


def test_gold_grades_answers(reports, profile):
    gold = with_extra(reports, lambda at, one: {"gold": at if one.extra["correct"] else -1})
    assert troth.calibrate(gold, gold="gold").name == profile.name


def test_each_field_has_its_own_bound():
    profile = troth.calibrate(records(), gold="gold", field_errors={"/name": 0.001})
    certified = {pattern for pattern, rule in profile.fields.items() if rule.accept is not None}
    assert certified == {"/meds/*/dose", "/meds/*/drug"}
    assert {one.certifying_rows for one in profile.study.fields} == {360}

    profile = troth.calibrate(records(), gold="gold")
    routed = [profile.decide(one) for one in records(300, seed=1)]
    doses = [
        '"99 mg"' in one.answer.split("warfarin")[1]
        for one in routed
        if one.claims[4].route == "accept"
    ]
    assert len(doses) > 150
    assert np.mean(doses) <= 0.05
    for one in routed:
        assert (one.route == "accept") == all(claim.route == "accept" for claim in one.claims)
        assert profile.decide(one) == one
    good = next(one for one in routed if one.route == "accept")
    assert good.decision.fields["/name"]["certified"]
    assert not good.decision.certified
    new = Claim(start=0, end=1, text="x", path="/new", verdict="scored", trust=1.0)
    for change in ({"claims": [*good.claims, new]}, {"steps": [Step(kind="hold")]}):
        changed = profile.decide(good.model_copy(update=change))
        assert changed.route == changed.claims[-1].route == "review"


def test_fields_take_labels_by_id_and_path():
    made = records()
    labels = {(one.id, "/meds/0/dose"): one.claims[2].trust > 0.6 for one in made}
    assert list(troth.calibrate(made, labels).fields) == ["/meds/*/dose"]


def test_the_claim_filter_keeps_its_bound_with_tied_scores():
    profile = troth.calibrate(*essays(1000), max_error=0.1)
    made, labels = essays(1000, seed=1)
    kept = [
        [n for n, claim in enumerate(profile.decide(one).claims, 1) if claim.route == "accept"]
        for one in made
    ]
    spoiled = [any(not labels[str(at), n] for n in numbers) for at, numbers in enumerate(kept)]
    assert np.mean(spoiled) <= 0.1
    assert np.mean([len(numbers) for numbers in kept]) > 1
    assert profile.filter_claims(made[0]) == " ".join(f"Claim {n}." for n in kept[0])


def test_the_claim_filter_needs_enough_random_labels():
    assert "It takes 19" in troth.calibrate(*essays(20)).study.claim_filter.summary
    made, labels = essays(100)
    assert troth.calibrate(made, labels, random=False).filter_claims(made[0]) == ""


def test_the_table_compares_models_signals_and_tasks():
    rng = np.random.default_rng(0)
    made = [
        report(
            at,
            signals={"honest": score, "boastful": 0.99, "logprob": np.log(score)},
            provenance={"model": model},
            extra={"model": model, "task": at % 2, "correct": bool(rng.random() < score**power)},
        )
        for model, power in (("good", 1), ("bad", 3))
        for at, score in enumerate(rng.random(300))
    ]
    table = compare_signals(made, by=["model", "task"]).table
    assert len(table) == 12
    assert [(one.by["model"], one.signal) for one in table if one.best] == [("good", "honest")] * 2
    for one in table:
        assert (one.quality.ece is None) == (one.signal == "logprob")
        assert one.calibrated.value < 0.15

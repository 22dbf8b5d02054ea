"""Reports of every shape, written out so that tests of views and files need no checker."""

from troth.decide.policy import Policy
from troth.report import Claim, Evidence, Report, Rival, Source, Span, Step

TOWER = "Work began in 1887. The tower opened in 1889. It is 330 metres tall."
HOSTILE = '</template></script><img src=x onerror="window.ran=1">\x1b]0;x\x07 [bold]{{ 7*7 }}'


def claim(answer, text, verdict, trust, *, words=None, quoting=None, **fields):
    start = answer.index(text)
    if words:
        at = answer.index(words, start)
        fields["spans"] = [Span(start=at, end=at + len(words))]
    if quoting:
        at = TOWER.index(quoting)
        fields["evidence"] = [Evidence(source="0", start=at, end=at + len(quoting), text=quoting)]
    end = start + len(text)
    return Claim(start=start, end=end, text=text, verdict=verdict, trust=trust, **fields)


def report(verdict="supported", trust=None, **fields):
    return Policy().decide(Report(verdict=verdict, trust=trust, **fields))


def contradicted():
    answer = "🗼 It opened in 1898. It is 330 metres tall."
    opened, tall = "The tower opened in 1889.", "It is 330 metres tall."
    wrong = {"words": "1898", "quoting": opened, "reason": "the source says 1889"}
    return report(
        "contradicted",
        0.03,
        id="007",
        question="When did the tower open?",
        answer=answer,
        sources=[Source(id="0", text=TOWER)],
        claims=[
            claim(answer, "It opened in 1898.", "contradicted", 0.03, **wrong),
            claim(answer, tall, "supported", 0.97, quoting=tall),
        ],
        signals={"grounding": 0.03},
        extra={"model": "small"},
    )


def supported():
    answer = "Work began in 1887."
    claims = [claim(answer, answer, "supported", 0.96, quoting=answer)]
    sources = [Source(id="0", text=TOWER)]
    return report("supported", 0.96, id="began", answer=answer, claims=claims, sources=sources)


def scored():
    answer = '{"drug": "aspirin", "dose": "10 mg"}'
    rivals = [Rival(value="20 mg", share=0.6)]
    return report(
        "scored",
        0.4,
        id="dose",
        answer=answer,
        claims=[
            claim(answer, '"aspirin"', "scored", 0.95, path="/drug"),
            claim(answer, '"10 mg"', "scored", 0.4, path="/dose", rivals=rivals),
        ],
        signals={"consistency": 0.4, "logprob": None},
        warnings=["the server gave no log-probabilities"],
        steps=[Step(kind="sample", text='{"dose": "20 mg"}')],
    )


def unchecked():
    why = {"reason": "there are no sources", "code": "cannot_judge.no_sources"}
    return report("unchecked", id="bare", answer="Yes.", **why)


def hostile():
    evidence = [Evidence(source=HOSTILE, start=0, end=len(HOSTILE), text=HOSTILE, role=HOSTILE)]
    rivals = [Rival(value=HOSTILE, share=0.5)]
    texts = {"reason": HOSTILE, "path": HOSTILE, "evidence": evidence, "rivals": rivals}
    return report(
        "unsupported",
        0.3,
        id=HOSTILE,
        question=HOSTILE,
        answer=HOSTILE,
        reason=HOSTILE,
        sources=[Source(id=HOSTILE, text=HOSTILE)],
        claims=[claim(HOSTILE, HOSTILE, "unsupported", 0.3, **texts)],
        signals={HOSTILE: 0.3, "other": 0.1},
        warnings=[HOSTILE],
        steps=[Step(kind=HOSTILE, text=HOSTILE)],
        extra={HOSTILE: HOSTILE},
    )


def every_kind():
    silent = report("abstained", id="silent", answer="I don't know.")
    return [supported(), contradicted(), unchecked(), scored(), silent, hostile()]

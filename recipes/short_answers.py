"""Short answers from SQuAD: the right one, one to another question, or one from another passage."""


def short_answer_rows(questions, count, random):
    by_passage = {}
    for question in questions:
        by_passage.setdefault(question["context"], []).append(question)
    rows = []
    for question in random.sample(questions, count):
        answer, draw = question["answers"][0], random.random()
        right = {word for one in question["answers"] for word in one.lower().split()}
        others = by_passage[question["context"]] if draw < 0.25 else random.sample(questions, 9)
        wrong = [
            o["answers"][0] for o in others if right.isdisjoint(o["answers"][0].lower().split())
        ]
        is_wrong = draw < 0.45 and bool(wrong)
        answer = random.choice(wrong) if is_wrong else answer
        rows.append(
            {
                "question": question["question"],
                "sources": [question["context"]],
                "answer": answer + random.choice(["", "."]),
                "hallucinated": is_wrong,
                "spans": [{"start": 0, "end": len(answer)}] if is_wrong else [],
            }
        )
    return rows

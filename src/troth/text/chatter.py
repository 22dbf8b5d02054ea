"""The parts of an answer that assert nothing about the world: mark-up, manners and abstention."""

import re

_SOURCE = r"""(?:passages?|sources?|documents?|docs?|contexts?|texts?|articles?|excerpts?|snippets?
    |information|(?:structured[ ])?data|(?:search[ ])?results|materials?|content
            |knowledge[ ]base)"""
_NUMBERS = r"(?:[ ]?\#?\d{1,3}(?:(?:,|,?[ ]and|[ ]&|-)[ ]?(?:passage[ ])?\d{1,3}){0,9})"
_GIVEN = r"(?:provided|given|available|above|retrieved|supplied|following|news)"
_THE_SOURCE = rf"""(?:(?:the|these|this|those|your|my|both|all)[ ])?(?:(?:{_GIVEN}|three
            |two)[ ]){{0,2}}
    {_SOURCE}\b{_NUMBERS}?(?:[ ](?:{_GIVEN}|I[ ]have
            |you[ ]provided))?(?:[ ]in[ ](?:the[ ])?JSON[ ]format)?"""
_SAYS = r"""(?:also[ ])?(?:say|state|mention|note|suggest|indicate|explain|describe|discuss|show
    |report|highlight|provide)(?:e?s)?(?:[ ]that)?"""

_MARKUP = re.compile(
    rf"""^\d{{1,2}}[.)](?=[ ]\w)|\*+|`+|(?<!\w)_+|_+(?!\w)|~~|</?(?:b|i|br|em|strong|sup)[ ]?/?>
    |\[\^?\d{{1,3}}(?:[,–-][ ]?\d{{1,3}}){{0,9}}\]|【[^】]{{0,40}}】
    |[(\[](?:see[ ]|from[ ]|as[ ]\w+[ ]in[ ])?{_SOURCE}:?[ _-]?{_NUMBERS}[)\]]
    |\[(?=[^\]\[]{{1,200}}\]\()|\]\([^)\s]{{1,500}}\)
    |\b(?:based[ ](?:solely[ ])?on|according[ ]to|as[ ](?:per|\w+ed[ ]in))[ ]{_THE_SOURCE}
        (?=[ ]?[,.:;)]|[ ](?:the|it|there|you|here|I)\b|$),?
    |,[ ]I[ ](?:think|believe)(?=[,.]|$)
    |\b(?:in|from)[ ]passages?{_NUMBERS},?
    |\b(?:passages?|documents?|sources?){_NUMBERS}(?::|[ ]{_SAYS}\b)|(?<=passage)s?{_NUMBERS}\b""",
    re.VERBOSE | re.IGNORECASE,
)
_OPENING = re.compile(
    rf"""(?:\s*(?:(?:sure|certainly|of[ ]course|okay|ok|well|however|additionally|overall|therefore
        |also|finally|furthermore|moreover|in[ ](?:summary|conclusion|addition|short)|so|sorry
        |unfortunately|to[ ]summari[sz]e|thanks|thank[ ]you|similarly|lastly|hello|hi
            |great[ ]question|thus
        |I['’]?[ ]?a?m[ ](?:sorry|afraid)|I[ ]apologi[sz]e)[ ]?[,!:](?:[ ]but\b)?
      |(?:answer|note|summary|step[ ]\d+)[ ]?:|the[ ]answer[ ]is:?(?=[ ]\S)|but\b
      |the[ ](?:{_GIVEN}[ ])?(?:passage|article|text|document|source|context)s?[ ]{_SAYS}\b
      |(?:it[ ]is|it['’]s)[ ](?:important|worth)[ ](?:to[ ]note|noting|mentioning)[ ]that
      |did[ ]you[ ]know(?:[ ]that)?(?=[ ].*\?)
      |(?:please[ ])?note[ ]that|it[ ]can[ ]be[ ]concluded[ ]that|I[ ](?:think
            |believe)(?:[ ]that)?\b
    ))+""",
    re.VERBOSE | re.IGNORECASE,
)
_MANNERS = re.compile(
    r"""\W*(?:(?:sure(?:[ ]thing)?|certainly|of[ ]course|absolutely|okay|ok|got[ ]it|no[ ]problem
        |hello|hi|hey|greetings|good[ ](?:morning|afternoon|evening|luck)|goodbye|bye|sorry|enjoy
        |(?:that['’]s[ ]an?[ ])?(?:great|good|excellent)[ ]question|you['’]?[ ]?a?re[ ]welcome
        |that['’]s[ ]it|my[ ]pleasure|(?:best|kind)[ ]regards|take[ ]care)(?:[ ]there)?\W*$
      |(?:(?:thanks|thank[ ]you)(?:[ ](?:so|very)[ ]much|[ ]a[ ]lot)?
        |I['’]?[ ]?a?m[ ](?:so[ ]|very[ ])?sorry|I[ ]apologi[sz]e|I[ ]understand)
        (?:\W*$|[ ](?:for|about|to[ ]hear|your|how)\b[^\d,]{0,80}$)
      |(?:I[ ]hope|hope[ ](?:this|that)|(?:please[ ])?(?:let[ ]me[ ]know|feel[ ]free[ ]to[ ](?:ask
            |reach|contact|let)
        |do(?:n['’]t|[ ]not)[ ]hesitate)|have[ ]a[ ](?:good|great|nice|wonderful)
        |(?:I['’]?[ ]?(?:a?m|d[ ]be|would[ ]be)[ ])?(?:happy|glad|here)[ ]to[ ](?:help|assist)
        |I[ ]can[ ]help|let[ ]me[ ](?:check|look|explain)
        |if[ ]you[ ](?:have|need)[ ](?:any|more|further)[^,]{0,60},?[ ](?:please[ ]|just[ ])?
          (?:let[ ]me|feel[ ]free|ask|do(?:n['’]t|[ ]not)))\b[^\d]{0,100}$
      |(?:please[ ])?contact[ ](?:our[ ])?(?:customer[ ])?(?:us|support)(?:[ ]team)?
        (?:[ ]if[ ]you[ ](?:have|need)[ ](?:any|more|further)\w*[ ]\w+(?:[ ]\w+)?
          |[ ]for[ ](?:more[ ]|further[ ])?(?:help|assistance|information|details))?\W*$
      |\(?word[ ]count\b)""",
    re.VERBOSE | re.IGNORECASE,
)
_NOT = r"(?:[ ]not|n['’]t|not)"
_ABSTAINING = re.compile(
    rf"""\W*(?:
      (?:I|we)[ ]?(?:really[ ]|simply[ ])?(?:do|did|could|can|ca|['’]?a?m|was|are|have){_NOT}
        [ ](?:know|sure|certain|able|answer|say|tell|determine|confirm|provide|verify|help|find
            |found|see
             |have[ ](?:\w+[ ]){{0,3}}(?:information|details|data|context|answer|access))
      |I[ ]have[ ]no[ ](?:idea|information|details|way)|not[ ]sure|no[ ]idea|unknown\W*$|n/a\W*$
      |(?:I[ ]?['’]?a?m[ ]|I[ ]was[ ]|it[ ]is[ ])?(?:unable|impossible|not[ ]possible)[ ]to[ ]
        (?:answer|determine|say|tell|find|provide|confirm)
      |{_THE_SOURCE}[ ](?:(?:do|does|did){_NOT}[ ](?:\w+ly[ ])?
          (?:say|state|mention|specify|provide|contain|include|give|cover|address|discuss|offer
            |answer|indicate|list|have|explain|tell)
        |(?:contains?|gives?|provides?|has|have|makes?|says?)[ ]no(?:thing)?\b|(?:is|are)[ ]silent)
      |(?:none|neither)[ ]of[ ]{_THE_SOURCE}
      |(?:there[ ]?(?:is|are|['’]s|was)[ ])?(?:no|not[ ]enough|insufficient)[ ](?:\w+[ ])?
        (?:information|mention|details|context|answer)\b
      |[^,;]{{0,120}}\b(?:is|are|was|were){_NOT}[ ](?:\w+ly[ ])?
        (?:(?:mentioned|specified|stated)\W*$
          |(?:mentioned|specified|stated|provided|given|covered|available|included
            |found)[ ]in[ ]{_THE_SOURCE})
      |[^,;]{{0,60}}\bcan{_NOT}[ ]be[ ](?:answered|determined)[ ](?:from|with|based|using)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_LEAD_IN = re.compile(
    r"""\W*(?:here(?:['’]s|[ ]is|[ ]are)|below[ ](?:is|are)|the[ ]following[ ](?:is|are)
        |(?:please[ ])?follow[ ]these)\b[ ]?(?:what[ ])?""",
    re.VERBOSE | re.IGNORECASE,
)
_REFERENCES = re.compile(r"(?i)\W*(?:sources?|references?|citations?)\W*(?::|$)")
_FINITE_VERB = re.compile(r"\b(?:is|are|was|were|has|have|had|will|can|[a-z]+ed)\b(?![./_-]\w)")
TURN = re.compile(
    r"""[,;]?[ ](?:but|however,?|although|though|yet|so|because)[ ]|;[ ]|[ ][–—][ ]|:[ ]
        |,[ ](?:and[ ])?(?=(?:it|he|she|they|the|probably|maybe|only)[ ])""",
    re.VERBOSE | re.IGNORECASE,
)


def blank_markup(sentence: str) -> str:
    """Spaces in place of emphasis, citation marks and "according to the passage". Same length."""
    sentence = _MARKUP.sub(lambda found: " " * len(found[0]), sentence)
    if not _ABSTAINING.match(sentence) and (opening := _OPENING.match(sentence)):
        return " " * opening.end() + sentence[opening.end() :]
    return sentence


def is_manners(sentence: str) -> bool:
    return bool(_MANNERS.match(sentence))


def is_reference(sentence: str, lead_in: str) -> bool:
    """A title or file name after "Sources:". With a verb in it, it is still a claim."""
    listed = _REFERENCES.match(sentence) or _REFERENCES.fullmatch(lead_in)
    return bool(listed) and len(sentence.split()) <= 12 and not _FINITE_VERB.search(sentence)


def is_abstention(clause: str) -> bool:
    return bool(_ABSTAINING.match(clause))


def lead_in_subject(sentence: str) -> str | None:
    """For "Here is what it covers:", "it covers". None if this is no such lead-in."""
    match = _LEAD_IN.match(sentence)
    return sentence[match.end() :].strip(" :.") if match else None

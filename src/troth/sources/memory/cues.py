"""The English words that tell how a problem is built, in classes that mean much the same."""

from troth.text import lexicon
from troth.text.words import key_of

_CLASSES = {
    "GAIN": """get receive find buy purchase win earn pick collect add join gain gather catch grow
        make bake bring arrive come save borrow harvest plant score order hire deposit""",
    "LOSE": """give lose spend eat sell use pay drop break throw delete remove cut donate lend take
        die fly drink spill burn melt return withdraw quit destroy miss away off""",
    "PUT": "put place pack fill arrange organize sort stack store fit hold contain",
    "SHARE": "divide split share distribute equal evenly equally same separate group",
    "NEED": "need require want must should call",
    "COST": "cost price charge worth weigh",
    "EACH": "each per every apiece",
    "TOTAL": "total altogether together combined sum all overall both entire whole",
    "LEFT": "left remain rest still leftover",
    "MORE": """more longer farther further taller higher older heavier bigger larger greater faster
        extra additional another increase""",
    "LESS": "less fewer lesser shorter lower younger lighter smaller slower decrease difference",
    "TIMES": "times twice double triple thrice",
    "PART": "half third quarter fraction percent percentage ratio",
    "START": "start begin beginning initial initially original originally before already earlier",
    "NOW": "now currently finally end",
    "THEN": "then after later next afterwards",
    "SOME": "some several few",
    "MOST": """most highest largest biggest greatest maximum top best longest oldest newest latest
        least fewest lowest smallest minimum worst shortest youngest cheapest earliest""",
    "MEAN": "average mean median typical",
    "NOT": "not no never none without except",
    "LIST": "list show name display",
    "UNIQUE": "different distinct unique",
}
# These differ from a word of another class only by an ending, so they are matched as written.
AS_WRITTEN = {"left": "LEFT", "times": "TIMES", "time": "", "leaves": "", "best": "MOST"}
AS_WRITTEN |= {"worst": "MOST", "good": "", "bad": "", "even": "", "leave": "LOSE"}
CLASS_OF = {
    key_of(word): name
    for name, words in _CLASSES.items()
    for word in words.split()
    if word not in AS_WRITTEN
}
GRAMMAR = lexicon.FUNCTION | frozenset(
    "many much only between over under above below out up down during until number".split()
)
ASKING = frozenset("how what which who find calculate determine compute".split())
CLAUSE_STARTS = frozenset(". , ; : ? ! and but while if then when so after how what".split())
AMOUNTS = {"twice": 2, "double": 2, "half": 2, "triple": 3, "thrice": 3, "dozen": 12}
ACTIONS = ("GAIN", "LOSE", "PUT")

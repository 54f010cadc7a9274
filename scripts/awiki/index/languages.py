"""Language-specific word lists. Every word is in the normalized form of the index's terms."""

_ENGLISH = """a about after again all also am an and any anyone anything are as at be because been
before being between both but by can could d did didn do does doesn doing don done during each ever
for from had has have having he her here hers him his how i if in into is isn it its just ll m many
me might much must my of on or other our please re s she should so some something such t than that
the their them then there these they this those to us ve very was we were what when where whether
which while who whom whose why will with would you your aren couldn hasn haven shouldn wasn weren
wouldn"""
# Interrogatives are rare in notes, so without these lists they would have the highest IDF.
_STOP_WORDS = (
    _ENGLISH,
    """aber als am an auch auf aus bei bis das dass dem den der des die ein eine einem einen einer
    eines er es fur haben hat hatte ich im in ist kann mit nach oder sich sie sind um und vom von
    wann war waren warum was welche welchem welchen welcher welches wem wen wer werden wie wir wird
    wo wodurch wofur womit worauf wurde wurden zu zum zur durch diese dieser dieses gibt ihr ihre
    man sein seine seinem seinen seiner uber viel viele vor weshalb wessen wieso wieviele woher
    wohin woran woraus worin worum wovon wozu""",
    """a al como con cual cuales cuando cuanta cuantas cuanto cuantos de del donde el en era es esta
    fue fueron ha la las lo los o para por que quien quienes se son su sus un una y""",
    """a au aux avec ce combien comment d dans de des du en est et il je l la le les nous on ou par
    pour pourquoi qu quand que quel quelle quelles quels qui quoi sont sur un une""",
    """a as com como da das de do dos e em foi na no o onde os para por quais qual quando quantos
    que quem se um uma""",
    """a che chi come con cosa da del della di dove e gli i il in l la le per perche qual quale
    quali quando quanti si sono un una""",
    "de dat die een en het hoe hoeveel in is met op te van voor waar waarom wanneer wat welke wie",
    """a al ale au cand care cat cate cati ce cine cu cum de din era este fost in la o pe pentru s
    se si sunt un unde""",
    "cac cua duoc gi khi la nao nhieu nhung o trong va voi",
    "apa apakah bagaimana berapa dan dari dengan di ini itu kapan ke mana mengapa pada siapa yang",
    "bir bu da de hangi hangisi icin ile kac kim kimdir mi nasil ne neden nedir nerede neyi ve",
    """был была были было в во где для до же за и из или к как какая какие каким каких какое какого
    какои каком какую кем когда кого кто ли мы на о от по почему с сколько у чего чем что это я
    его ее зачем их каков какова каково каковы кому куда откуда чьи чья""",
    """απο για ειναι η ηταν και με να ο οι ποια ποιεσ ποιο ποιοι ποιον ποιοσ ποσα ποσεσ ποσο ποσοι
    ποτε που πωσ σε στη στην στο τα τη την τησ τι το τον του των""",
    "اي اين على عن في كان كانت كم كيف لماذا ما ماذا متى من هل هو هي",
    """और कब कहाँ कहां का कि कितना कितनी कितने किस किसने किसे की के कैसे को कौन क्या क्यों था थी थे
    ने पर में सा से है हैं""",
)
_STOP_WORD_SETS = [set(word_list.encode().split()) for word_list in _STOP_WORDS]
ENGLISH_STOP_WORDS = _STOP_WORD_SETS[0]
# Stop words of scripts without spaces. They are removed as substrings, so longer ones come first.
_UNSPACED_STOP_WORDS = """为什么 為什麼 什么时候 什么 什麼 怎么 怎麼 如何 多少 哪些 哪个 哪一 哪里
哪 谁 誰 吗 嗎 ですか ますか どこ なぜ 무엇 누구 언제 어디 어떻게 어떤 อะไร ใคร เท่าไหร่ เท่าไร
เท่าใด เมื่อไหร่ เมื่อไร เมื่อใด ที่ไหน อย่างไร ทำไม ไหน ใด"""
# The stemmer handles only regular suffixes, but the query "did we buy" must match "bought".
_IRREGULAR_FORMS = """ begin,began,begun break,broke,broken bring,brought build,built buy,bought
 catch,caught child,children choose,chose,chosen come,came draw,drew,drawn drive,drove,driven
 eat,ate,eaten fall,fell,fallen feel,felt fight,fought find,found fly,flew,flown
 forget,forgot,forgotten freeze,froze,frozen get,got,gotten give,gave,given go,went,gone
 grow,grew,grown hear,heard hide,hid,hidden hold,held keep,kept know,knew,known lead,led leave,left
 lose,lost make,made man,men meet,met pay,paid person,people ride,rode,ridden run,ran say,said
 see,saw,seen sell,sold send,sent sing,sang,sung sleep,slept speak,spoke,spoken spend,spent
 steal,stole,stolen take,took,taken teach,taught tell,told think,thought throw,threw,thrown
 understand,understood wear,wore,worn win,won woman,women write,wrote,written """
# Words that occur in requests to a coding agent regardless of the subject.
_GENERIC_WORDS = """
    able above actually add ago already always another answer app argument around array ask away
    back bad based below best better big bit branch break bug build button call case cause change
    check class clean click close code come command comment commit component config continue
    convert copy correct create current data day default delete different directory doc down easy
    edit else empty end enough error even every everything example exist expect explain fail
    failure far feature few field file find fine first fix folder follow format found full
    function get give go good got great handle happen help helper high idea implement import
    improve include input inside instead issue item keep kind know large last later least leave
    left less let like line list little load local log long look loop made main make maybe mean
    message method missing module month more most move name need never new next no not note
    nothing now number object off ok okay old once one only open option order out output over own
    page parameter part pass path people place point possible print problem project proper pull
    push put question quick read real really reason refactor remove rename replace repo request
    result return review right run same say script second see seem send set setting short show
    simple since small sort start state step still stop string stuff support sure take tell test
    text thank thing think three through time today too tool top try turn twice two type under
    unit until up update use user value variable version want way week well without word work
    write wrong year yes yesterday yet"""
_MIN_ASCII_WORD_FRACTION = 0.75
_GENERIC_WORD_SET = frozenset(_GENERIC_WORDS.split())


def detect_stop_words(words: list[bytes]) -> set[bytes]:
    """Return the stop words of the language that has the most in `words`; English by default."""
    stop_words = max(_STOP_WORD_SETS, key=lambda word_set: len(word_set.intersection(words)))
    matches = stop_words.intersection(words)
    # A single ASCII match, such as the Portuguese "os", is more likely a search term than a stop
    # word, unless it is the first word of a question.
    starts_question = len(words) > 2 and words[0] in matches and len(words[0]) > 2
    is_detected = len(matches) > 1 or starts_question or not b"".join(matches).isascii()
    return stop_words if is_detected else ENGLISH_STOP_WORDS


def is_english(words: list[bytes]) -> bool:
    """Return whether most `words` are ASCII, and no other language's stop words are detected."""
    is_mostly_ascii = sum(map(bytes.isascii, words)) >= _MIN_ASCII_WORD_FRACTION * len(words)
    return is_mostly_ascii and detect_stop_words(words) is ENGLISH_STOP_WORDS


def remove_unspaced_stop_words(text: str) -> str:
    """Return `text` without the stop words of scripts that are written without spaces."""
    for word in [] if text.isascii() else _UNSPACED_STOP_WORDS.split():
        text = text.replace(word, " ")
    return text


def build_irregular_forms() -> dict[bytes, list[bytes]]:
    """Return a mapping from each form of an irregular English word to all forms of that word."""
    groups = [group.split(b",") for group in _IRREGULAR_FORMS.encode().split()]
    return {form: group for group in groups for form in group}


def is_generic_word(word: str) -> bool:
    """Return whether `word` is an inflection of a generic word, or a number of at most 2 digits."""
    stems = {word.removesuffix(suffix) for suffix in ("s", "ed", "ing")}
    forms = {form for stem in stems for form in (stem, stem + "e")}
    forms.update(stem[:-1] for stem in stems - {word} if stem[-2:-1] == stem[-1:])
    return (word.isdigit() and len(word) < 3) or not _GENERIC_WORD_SET.isdisjoint(forms)

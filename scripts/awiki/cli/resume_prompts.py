"""Recognizing a prompt that asks to go on with earlier work."""

_MAX_RESUME_PROMPT_CHARS = 100
# These ask for the earlier work whatever follows, as in "where were we with the refunds?".
_RESUME_QUESTIONS = ("where were we", "where was i", "we left off", "i left off", "we leave off")
_RESUME_PHRASES = (
    *("continue", "resume", "carry on", "keep going", "go on", "pick up", "catch me up"),
    *("where are we", "where did we", "where did i", "what were we", "what was i"),
    *("what s next", "what is next"),
    *("weiter", "weitermachen", "wo waren wir", "continúa", "continua", "continuar", "continuez"),
    *("où en étions nous", "продолжай", "продолжи", "继续", "繼續", "続けて", "続き", "계속"),
)
# A prompt with any other word names its own subject, as in "continue the loop on error".
_FILLER_TEXT = """
    ok okay so now well right hi hey hello good morning please pls thanks let lets s us can could
    shall you we i and again just then from where with on up at to in it this that the our my last
    previous time session conversation yesterday earlier today work working task doing were was
    left leave off stop stopped get got things handoff remind me bitte mach
"""


def is_resume_prompt(prompt: str) -> bool:
    """Return whether `prompt` asks to go on with earlier work, as "where were we?" does."""
    if len(prompt) > _MAX_RESUME_PROMPT_CHARS or prompt.lstrip().startswith("/"):
        return False
    words = "".join([char if char.isalnum() else " " for char in prompt.lower()]).split()
    remainder = text = f" {' '.join(words)} "
    if any(f" {question} " in text for question in _RESUME_QUESTIONS):
        return True
    for phrase in _RESUME_PHRASES:
        remainder = remainder.replace(f" {phrase} ", " ")
    return remainder != text and set(remainder.split()) <= set(_FILLER_TEXT.split())

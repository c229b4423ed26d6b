"""The words by which a reply says that its answer comes next, in the commonest languages."""

_ANSWER = (
    "answer|antwort|lösung|réponse|respuesta|resposta|risposta|antwoord|odpowiedź|odpověď|svaret|svar"
    "|cevap|yanıt|jawabannya|jawaban|đáp án|ответ|відповідь|απάντηση|الإجابة|الجواب|התשובה|उत्तर"
)
_RIGHT = (
    "correcta|correcte|correta|corretta|esatta|finale?|certa|yang benar|yang tepat|đúng|الصحيحة"
    "|הנכונה"
)
_IS = "ist|lautet|est|es|é|è|to|je|är|er|adalah|là|είναι|هي|هو|היא|-|—"
_UNSPACED_ANSWER = "答案|正解|答え|解答|回答|选项|정답|(?<![가-힣])답|คำตอบ"
_UNSPACED_IS = "应该是|应为|是|为|為|选|は|은|는|คือ"

# After one of these an answer must follow, and nothing before it counts.
FIRM = (
    rf"""\b(?:{_ANSWER})(?: (?:{_RIGHT}))?[*_"' ]{{0,4}}:|(?:{_UNSPACED_ANSWER})[* ]{{0,3}}:"""
    rf"|^[#*]{{1,6}}[ *]{{0,3}}(?:final |correct |最终|최종 )?"  # a heading
    rf"(?:{_ANSWER}|{_UNSPACED_ANSWER})[* ]{{0,3}}$"
)
# One of these may also be part of an ordinary sentence.
LOOSE = (
    r"\banswer(?: to [^.\n]{1,60}?)? (?:is|would be|should be|must be)\b"
    rf"|\b(?:{_ANSWER})(?: (?:{_RIGHT}))? (?:{_IS})(?!\w)(?: (?:la|le|el|a|o|die|also)\b(?= \S))?"
    rf"|(?:{_UNSPACED_ANSWER}) ?(?:{_UNSPACED_IS})[、,]?|故选|因此选|所以选"
)
# This one follows the answer.
AFTERWARDS = (
    r"번?[이가] ?(?:정답|답)(?:입|이[다며에])|が正解|是正确答案"
    r"| is the (?:correct |right )?answer\b"
)

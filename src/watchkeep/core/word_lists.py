"""Word lists for text analysis. Changing one changes the index, which then needs a rebuild."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# "down", "up", "out" and "off" are absent on purpose: to an operator they are the message.
ENGLISH_STOP_WORDS = _words("""
    a about after again all also am an and any are as at be because been before being between both
    but by can could did do does doing during each for from had has have having he her here hers
    herself him himself his how i if in into is it its itself just me more most my myself no nor
    not of on once only or other our ours own same she should so some such than that the their
    theirs them themselves then there these they this those through to too until us very was we
    were what when where which while who whom whose why will with would you your yours yourself
""")

# Those that are also English words ("die", "war", "bin", "hat") are absent.
GERMAN_STOP_WORDS = _words("""
    aber als auch auf aus bei beim bis das dass dem den der des diese dieser dieses durch ein eine
    einem einen einer eines es für haben ich im ist kein keine mit nach nicht noch nur oder sein
    seit sich sie sind über um und vom von vor wann warum welche welcher wenn wer werden wie wir
    wird wo wurde wurden zu zum zur
""")

RUSSIAN_STOP_WORDS = _words("""
    а бы был была были было в во вы где да для до его ее если же за и из или их к как когда кто ли
    мы на не нет но о об он она они от по почему при с со так то у уже что это я
""")

STOP_WORDS = ENGLISH_STOP_WORDS | GERMAN_STOP_WORDS | RUSSIAN_STOP_WORDS

# With a date, these ask for whatever was noted then.
VAGUE_WORDS = _words("""
    anything changed changes discuss discussed done events everything going happen happened happening learn learned
    learnt new noted notes occur occurred said say something talk talked went wrong
""")

# English inflections that no suffix stripper can undo, each group led by its plain form.
_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, child children, choose chose chosen, come came, draw drew drawn, drink drank,
    drive drove driven, eat ate eaten, fall fell fallen, feel felt, fight fought, fly flew flown,
    forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go went gone,
    grow grew grown, hang hung, hear heard, hide hid hidden, hold held, index indices, keep kept,
    know knew known, lead led, learn learnt, leave left, lose lost, make made, mean meant,
    meet met, pay paid, rebuild rebuilt, rewrite rewrote rewritten, ride rode, rise rose risen,
    run ran, say said, see saw seen, sell sold, send sent, shoot shot, sing sang sung, sleep slept,
    speak spoke spoken, spend spent, steal stole stolen, stick stuck, swim swam, take took taken,
    teach taught, tell told, think thought, throw threw thrown, wake woke, wear wore, win won,
    write wrote written
"""
PLAIN_FORMS = {form: group.split()[0] for group in _IRREGULAR.split(",") for form in group.split()[1:]}

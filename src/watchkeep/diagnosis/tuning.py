"""Every number that decides what diagnosis answers, with its reason.

"Measured" marks a mechanism that `benchmarks/diagnosis.py` does worse without. That benchmark has few texts and no
plain numbers, checks or changes, so the values for those are judgements, held by the behaviours in tests/diagnosis.
Limits on how much is shown lie with the code that shows it.
"""

from watchkeep.core.time import DAY, HOUR, MINUTE

# Gathering signals from the store

ASSUMED_AGE = 10 * MINUTE  # of a symptom that comes with no time
OPENING = HOUR  # Later points show the repair, and not the fault.
LOOK_BACKS = (2 * HOUR, 3 * DAY, 45 * DAY)  # enough points for a series by the minute, the hour and the day
LEAST_POINTS, MOST_POINTS = 3, 30  # before the onset
MOST_SERIES = 200
RECENT_CHANGE = 6 * HOUR
LATE_CHANGE = 20 * MINUTE  # A change that is reported this long after the onset may still have caused it.
CHANGES_SEEN = 30 * DAY  # A kind of change that is rarer than this is no signal.

# Reading a window

LEAST_NOISE = 0.01  # as a share of the level, so that a flat series does not make every tremor a move
DEVIATING_Z = 4.0
DEVIATING_ERRORS = 1.5  # One blip in a quiet series moves the mean, but no further than the mean's own error.
STEADY_CHANGE = 0.3  # A smaller change is called flat.
STRAY_SHARE, STRAY_CHANGE = 0.05, 2.0  # In a healthy system so many windows deviate, and by less than this.

# Reading text

LABEL_WORDS = 8  # A longer text, or one of several lines, is read as lines.
MANY_VALUES = 6  # So many different words in one place of a line are values, such as users' names.
MOST_HEALTHY, MOST_SAMPLES = 8, 40  # An entity's latest looks: when healthy, and in incidents that struck others.
ENOUGH_LOOKS = 3  # to tell what is always there from what happened to be
RARE = 0.15  # A line in at most this share of them is unusual, and one that is missing from no more is usual.
USUAL_CHURN = 3  # A look that has more new lines than this every time counts for less.
TROUBLE, GONE, FAINT_LINE = 3.0, 0.45, 0.1  # Measured: weights against a plain new line. A faint one is not quoted.
FIELD, FAMILIAR_WORD = (
    3.0,
    0.3,
)  # Measured: a changed field's name and a usual word, against a new word.
HEARSAY = 0.1  # of its weight counts for the entity that a line names, which may itself log nothing
BLAME = 0.5  # Measured: so much of the suspicion passes from an entity to those that its errors name.
MOSTLY_ERRORS = 0.8  # of what is unusual on it must lie in the looks with those errors, or it has trouble of its own
FRESH = 0.3  # A line with no more than this share of terms of its own repeats an earlier one.
BY_SIZE = 0.25  # Measured: the power by which a match falls, as one side has less that is unusual.
LINE_RARITY = 2  # Measured: the power of a term's rarity. Look-alikes differ in a few rare words.
CONTEXT = 0.1  # of a match lies in the lines of all the other entities
DISTINCT = 0.15  # of a line's terms must be absent from a look-alike's lines, for it to tell the two apart

# Retrieval

MOST_COMPARED = 256
LEAST_COMPARED, MOST_VALUES = 96, 150_000  # The wider the incidents, the fewer are compared in full.
LEAST_CAUSES = 16  # among those compared
SKETCHED_CHANGES = 48
MOST_CANDIDATES = 64
MOST_PER_CAUSE = 8  # so that a frequent cause cannot crowd out its rivals
MOST_REVISITED = 24  # precedents whose signals are gathered from the store
MOST_COLUMNS = 384  # signals compared between all pairs

# Similarity

NUMBER_WEIGHT = 0.3  # A number in a text may be a status code, but is more often noise.
FINDINGS_WEIGHT = 0.6  # Words that match a cause's description count for less than those that match its symptom.
UNBACKED = 0.3  # of its likeness and confidence stays with a match that the evidence does not bear out
ANY_FAILURE = 0.2  # Two unrelated failures are at least this near in meaning, from 0 to 1.
TERMS_PER_SIGNAL = 8  # So many terms of a text say as much as one signal.
LINES_RICHNESS = 4.0  # Unusual lines say as much as some fifty signals.
SUBJECT_WEIGHT = 0.1  # That two incidents struck the same entity only breaks a tie.
QUIET = 0.5  # Added to two incidents' movement, so that two quiet ones are alike.
VARIANCE_FLOOR = 0.3  # Measured: stressing the windows that separate causes. This keeps chance from being stressed.
NEAR_ZERO = 0.2  # Below this share of their usual size, numbers are compared by difference and not by ratio.
PRIOR_SPREAD = 0.5  # of a number, before history shows it
NOISY_DISTANCE = 0.1  # A number that differs by this much within one cause counts a quarter.
SHARPNESS = 3  # How fast numbers that differ become unalike.
UNRELATED = 0.3  # How alike two causes are where history cannot say. It is more than a contradiction earns.
PRIOR_REPEATS = 2  # Until causes have recurred this often, each kind of evidence is presumed to be of use.
LEAST_SCATTER = 0.05  # A kind of evidence counts by its gap between causes, over its scatter plus this.
RIDGE = 0.05

# Ranking

MOST_CONTENDERS = 10
UNLABELLED = 0.7  # of its similarity is the score of an incident with no cause, beside those that have one
STALE_AFTER, STALE_PENALTY = 365 * DAY, 0.15
TRANSFER_MOVE = 0.5  # A fault is tried on the prime suspect only if that moved this much, and in the same way.
TRANSFER_GAIN = 0.1  # in confidence or similarity, for that answer to be preferred

# The critic

CONDITION_WEIGHT, WORDS_WEIGHT = 2.5, 1.5  # The log-odds of a written discriminator: `cpu > 80` is surer than prose.
REVIVED = 0.05  # of the leader's score is lent to a cause whose discriminator holds, so that it can rise from none
LEAST_COVERAGE = 0.5  # of a discriminator's words, for a clause of the symptom to speak of it
LOW_PERCENT, HIGH_PERCENT = 40, 75  # what "low" and "high" mean for a gauge that has no history
DISTINCT_RANGE = 0.4  # Past numbers show what is high and low only if they span this share of the largest.
LEAST_SEPARATION = 0.2
MOST_SEPARATORS = 12
CLEAR_VOTE = 0.5  # A signal sides with one cause from this vote on.
OUTSCORED = 0.5  # Learnt signals do not rule out a rival that has more than this share of the leader's score.
CONTENDING = 0.3  # A rival with this share of the leader's score is worth a check.
FAR = 0.88  # the distance at which a value is unlike another

# Confidence

LIKELY = 0.85
DOUBTFUL = 0.68  # Below this, an incident that is also far from its precedents is unknown.
CONTESTED = 0.8  # of its confidence stays with a cause that evidence speaks against, so that it is never likely
SAME_ALERT = 0.6  # of it stays when all that is alike is the alert and the place
UNFAMILIAR = 0.6  # of it stays when the verdict is unknown
NEW_CAUSES_TRIED = 18  # Measured: diagnosing each cause as if it were new, to see what such matches score.
NEW_CAUSE_SCORE, NEW_CAUSE_BACKGROUND = 0.2, 0.3  # what they are presumed to score, plus a share of all likeness
NEW_CAUSE_SCORES = (0.1, 0.55)  # bounds, as twin causes would otherwise make every match doubtful
SCATTER, SCATTERS = 0.15, (0.08, 0.18)  # the presumed spread of those scores, and its bounds
PRIOR_TRIALS = 4  # What is presumed is worth this many trials.
SLOPE, INTERCEPT = 0.8, 0.27  # The log-odds of being right, by how far a score stands above those of new causes.
MARGIN_SCALE = 0.1  # Nor can they exceed the lead over the runner-up, in these units.
PRECEDENT_WORTH, HISTORY_WORTH = 1.9, 1 / 3  # The best odds that a thin history allows: 0.69 for one precedent alone.
USUAL_DISTANCE = 0.6  # of that between causes is presumed to lie between two occurrences of one
REMOTENESS_COST = 0.15  # Measured: a match counts for less when it is further off than the cause's own occurrences.
REMOTE, SOMEWHAT_REMOTE, WELL_MATCHED = 0.7, 0.1, 0.7  # Unknown: remote, or somewhat so with a low score.
FAINT = 0.1  # A leader that scores less is no match: unrelated texts share that much by chance.
SLIGHT = 0.5  # An incident with under this share of its precedents' movement is not one of them.
AGREEING = 0.9  # the similarity at which signals vouch for a cause

# Suspects

HOPS = 8
CROSSES = 0.7  # the chance that a fault passes to a direct consumer
SHOWS, SHOWS_ANYWAY = 0.85, 0.05  # the chance that a monitor shows trouble, where the fault has and has not reached
HOP, UNCONNECTED = 0.8, 0.3  # factors on the odds, for each hop upstream and for having no path to the symptom
FINE_NOISE = 0.001  # as LEAST_NOISE, for the metric that the symptom names: 99% availability is far from 100%
PASSED_ON = 0.2  # Measured: a dependency accounts for a move only if its own is at least this share of it.
MOVEMENT_POWER = 2  # Measured: the odds rise with an entity's whole movement, against that of the others.
CHECK_STRENGTHS = {"fail": 0.8, "error": 1.0, "warn": 0.4}
CHANGE_ODDS, NAMED_IN_ERROR = 12.0, 6.0  # factors for a fresh change, and for a schema change that the error names
HALF_LIFE, OLDEST_CHANGE = 6 * HOUR, 2 * DAY
LATE_HALF_LIFE = 2 * MINUTE  # A deploy is often reported just after it broke something. Much later, it is the repair.

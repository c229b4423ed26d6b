"""A perturbation, a metric and a graded check."""


def shout(text):
    return text.upper() + "!"


def formal(text, random):
    return [f"{random.choice(['Dear team', 'Good day'])}. {text}", f"{text} Kind regards."]


def words(output):
    return len(output.split())


def brevity(output):
    return max(0, 1 - len(output) / 100), f"{len(output)} characters"

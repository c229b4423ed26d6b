"""A plugin with one of each: a target, a check, a perturbation and a metric."""


def parrot(name, times=1):
    def answer(prompt):
        return {"output": " ".join([prompt] * times), "model": name}

    return answer


def at_most_words(output, argument):
    words = len(output.split())
    return words <= argument, f"{words} words"


def polite(text):
    return f"Please, {text}"


def length(output):
    return len(output)


length.dimension, length.scale, length.lower_is_better = "efficiency", "amount", True

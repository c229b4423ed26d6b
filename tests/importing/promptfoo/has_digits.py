def get_assert(output, context):
    many = sum(map(str.isdigit, context["vars"]["text"])) > 3
    return {"pass": many, "score": float(many), "reason": "digits"}

"""Cases with images. The photographs are scikit-learn's samples."""

import base64
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from anthropic.types import ImageBlockParam
from openai.types.chat import ChatCompletionContentPartImageParam
from PIL import Image
from pydantic import TypeAdapter
from sklearn import datasets

import seatrial

PHOTOS = Path(datasets.__file__).with_name("images")
RESNET = "microsoft/resnet-50"
ASK = "What is this?"


@pytest.fixture
def cases(project):
    for colour in ("red", "blue"):
        image = Image.new("RGB", (200, 200), colour)
        image.paste("white", (0, 0, 100, 200))
        image.save(project.path / f"{colour}.png")
    return [{"input": ASK, "images": [f"{c}.png"], "expected": c} for c in ("red", "blue")]


def test_openai_gets_the_image_and_the_cache_follows_its_content(project, server, cases):
    project.suite(cases[:1], server.target())
    project("run")
    image, text = server.requests[0].body["messages"][0]["content"]
    TypeAdapter(ChatCompletionContentPartImageParam).validate_python(image)
    data = base64.b64encode((project.path / "red.png").read_bytes()).decode()
    assert (image["image_url"]["url"], text["text"]) == (f"data:image/png;base64,{data}", ASK)
    assert project("run", "--json").run["cached"] == 1
    assert project.trials()[0]["images"] == ["red.png"]
    shutil.copy(project.path / "blue.png", project.path / "red.png")
    assert project("run", "--json").run["cached"] == 0


def test_anthropic_gets_the_image(project, server, cases):
    server.reply = lambda request: {"content": [{"type": "text", "text": "red"}]}
    project.suite(cases, {"use": "anthropic:m", "base_url": server.address})
    assert project("run", "--json").value("accuracy") == 0.5
    image, _ = server.requests[0].body["messages"][0]["content"]
    assert (
        TypeAdapter(ImageBlockParam).validate_python(image)["source"]["media_type"] == "image/png"
    )


def test_a_function_gets_bytes_with_seeded_noise_and_blur(project, cases):
    seen = []
    project.suite(cases[:1], perturb=["noise", "blur"])
    for _ in range(2):
        seatrial.run("seatrial.yaml", lambda _, images: seen.extend(images) or "red", concurrency=1)
    assert seen[:3] == seen[3:]
    plain, noisy, blurred = (
        np.asarray(Image.open(io.BytesIO(each))).astype(int) for each in seen[:3]
    )
    assert 8 < np.std(noisy - plain) < 21
    assert np.flatnonzero((blurred != plain).any(axis=(0, 2))).tolist() == pytest.approx(
        range(95, 105), abs=1
    )


def test_another_image_is_an_edit_to_a_frozen_suite(project, cases):
    project.app('return "red"', "text, images")
    project.suite(cases)
    project.accept()
    Image.new("RGB", (9, 9)).save(project.path / "red.png")
    assert "frozen" in project("gate", code=3).stdout


@pytest.mark.parametrize(
    ("target", "image", "said"),
    [
        ("exec:git stripspace", "red.png", "cannot take"),
        ("python:app.py:answer", "red.png", "a function that asks for them"),
        ("replay:input", "gone.png", "cannot read gone.png"),
        ("replay:input", "app.py", "must be a JPEG"),
    ],
)
def test_an_image_is_never_left_out_in_silence(project, cases, target, image, said):
    project.app('return "red"')
    project.suite([cases[0] | {"images": image}], target)
    assert said in project("run", code=2).stderr


def test_an_imagenet_folder_on_a_real_classifier(project, transformers):
    for name, photo in (("n11939491", "flower"), ("n01440764", "china")):
        project.write(f"val/{name}/1.JPEG", (PHOTOS / f"{photo}.jpg").read_bytes())
    project.write("seatrial.yaml", "scenarios: {val: {benchmark: {images: val}}}")
    assert "WordNet id" in project("run", "-t", f"hf:{RESNET}", code=2).stderr
    classify = transformers.pipeline("image-classification", RESNET)
    flower = classify(str(PHOTOS / "flower.jpg"))[0]
    names = f"n01440764 tench, Tinca tinca\nn11939491 {flower['label'].split(',')[0]}\n"
    project.write("LOC_synset_mapping.txt", names)
    run = project("run", "-t", f"hf:{RESNET}", "--json")
    assert run.value("accuracy") == 0.5
    assert run.metric("robust_accuracy", {"perturbation": "blur"})["n"] == 2
    original, noisy, _ = project.trials()[3:]
    assert original["confidence"] == pytest.approx(flower["score"], abs=1e-3)
    assert noisy["confidence"] != original["confidence"]

import json

import pytest

from tests.runtime.image.samples import FORMAT_1, file, image_of, layer_of
from toolpen_runtime.image.build.native import native_path
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.platforms import Target


@pytest.mark.slow
def test_on_the_host_an_older_images_sdk_gives_way_to_this_one():
    facts = json.loads((FORMAT_1 / "image.json").read_text())
    facts |= {"abi": Target().abi, "base_layers": 0}
    folders = (layout.DEPS, layout.LIB, layout.PACK)
    layers = [layer_of(file(f"{folder}/old.py")) for folder in folders]
    path = native_path(image_of(layers, Labels={layout.IMAGE_LABEL: json.dumps(facts)}))
    assert [(folder / "old.py").exists() for folder in path] == [False, True, True]
    assert (path[0] / "toolpen_sdk/tool.py").exists()

"""`toolpen inspect`: show what an image holds, without running it."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ref", metavar="REF", help="an archive, a Docker image, or a reference in a registry"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print JSON")
    form.add_argument("--sbom", action="store_true", help="print the CycloneDX bill of materials")
    parser.add_argument(
        "--verify-key",
        metavar="KEY",
        help="refuse a pack that this cosign public key has not signed",
    )


def run(arguments: argparse.Namespace) -> int:
    import json

    from toolpen.cli.progress import progress
    from toolpen_runtime.image.store import layout, summary
    from toolpen_runtime.image.store.documents import decode
    from toolpen_runtime.image.store.tars import read_file
    from toolpen_runtime.packs.references import open_built_image
    from toolpen_sdk.errors import PackError

    with progress() as report:
        image = open_built_image(arguments.ref, verify_key=arguments.verify_key, progress=report)
    if arguments.sbom:
        if (content := read_file(image.layers[-1], layout.SBOM)) is None:
            raise PackError(
                f"{arguments.ref} has no bill of materials. Build it again with `toolpen build`."
            )
        print(json.dumps(decode(content, "the bill of materials"), indent=2))
    else:
        print(
            json.dumps(summary.as_json(image), indent=2)
            if arguments.json
            else summary.as_text(image)
        )
    return 0

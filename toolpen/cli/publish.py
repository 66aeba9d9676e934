"""`toolpen publish`: push an image to a registry."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ref", metavar="REF", help="an archive, a Docker image, or a reference in a registry"
    )
    parser.add_argument(
        "target",
        metavar="TARGET",
        help="REGISTRY/NAME[:TAG]; the tag defaults to the pack's version",
    )
    parser.add_argument(
        "--sign-key",
        metavar="KEY",
        help="sign with this cosign private key, a file or a KMS address",
    )
    parser.add_argument(
        "--force", action="store_true", help="move the tag if it already names another image"
    )


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.progress import progress
    from toolpen_runtime.image.registry.transfer import publish
    from toolpen_runtime.image.store.names import Reference, names_registry
    from toolpen_runtime.packs.references import open_built_image
    from toolpen_sdk.errors import PackError

    target = Reference.parse(arguments.target)
    if not names_registry(arguments.target):
        # Docker would take it for Docker Hub's, and a slip would make a private pack public.
        raise PackError(
            f"{arguments.target} names no registry. Begin with its host, as in {target}."
        )
    with progress():
        image = open_built_image(arguments.ref)
        published = publish(image, target, sign_key=arguments.sign_key, force=arguments.force)
    print(published)
    return 0

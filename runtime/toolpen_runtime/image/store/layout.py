"""Where things are in an image, and what its parts are called."""

FORMAT = 1

LIB = "/opt/toolpen/lib"
PACK = "/opt/toolpen/pack"
DEPS = "/opt/toolpen/deps"
IMPORT_PATH = (LIB, PACK, DEPS)
ENVIRONMENT = "/opt/toolpen/venv"
LOCK = "/opt/toolpen/toolpen.lock"
SBOM = "/opt/toolpen/sbom.cdx.json"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"

MOUNT_FOLDERS = ("/dev", "/proc", "/tmp")
MOUNT_FILES = ("/etc/hosts", "/etc/resolv.conf")

USER = 65532

IMAGE_LABEL = "toolpen.image"
MANIFEST_LABEL = "toolpen.manifest"

INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
PLAIN_LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar"
GZIP_LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar+gzip"

MANIFEST_TYPES = (MANIFEST_TYPE, "application/vnd.docker.distribution.manifest.v2+json")
INDEX_TYPES = (INDEX_TYPE, "application/vnd.docker.distribution.manifest.list.v2+json")
# The kinds of layer that can be read, each with its OCI name.
LAYER_TYPES = {
    PLAIN_LAYER_TYPE: PLAIN_LAYER_TYPE,
    GZIP_LAYER_TYPE: GZIP_LAYER_TYPE,
    "application/vnd.docker.image.rootfs.diff.tar": PLAIN_LAYER_TYPE,
    "application/vnd.docker.image.rootfs.diff.tar.gzip": GZIP_LAYER_TYPE,
}

# Limits on an image from elsewhere.
MAX_DOCUMENT_BYTES = 8 << 20
MAX_IMAGE_BYTES = 16 << 30
MAX_ENTRIES = 500_000
MAX_LAYERS = 127

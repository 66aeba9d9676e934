"""A stand-in for a network plugin, since Debian's CNI plugins enforce no NetworkPolicy.

It knows deny-all and nothing finer: a pod is cut off when policies select it and none of them has a
rule. Namespaces whose names begin with "unenforced" are left alone, so that one cluster shows both.
"""

import json
import ssl
import subprocess
import time
import urllib.request
from pathlib import Path

RULES = """
table inet policies
delete table inet policies
table inet policies {{
    set denied {{ type ipv4_addr; {elements} }}
    chain to_node {{ type filter hook input priority 0; ip saddr @denied drop; }}
    chain between {{
        type filter hook forward priority 0; ip saddr @denied drop; ip daddr @denied drop;
    }}
}}
"""


def ask(path):
    """Ask the API server, with the credentials that ./node made in the working folder."""
    token = Path("tokens.csv").read_text().partition(",")[0]
    request = urllib.request.Request(
        f"https://127.0.0.1{path}", headers={"Authorization": f"Bearer {token}"}
    )
    return urllib.request.urlopen(request, context=ssl.create_default_context(cafile="cert.pem"))


def list_policies():
    with ask("/apis/networking.k8s.io/v1/networkpolicies") as answer:
        return json.load(answer)["items"]


def is_denied(pod, policies):
    namespace, labels = pod["metadata"]["namespace"], pod["metadata"].get("labels", {})
    selecting = [
        policy["spec"]
        for policy in policies
        if policy["metadata"]["namespace"] == namespace
        and policy["spec"]["podSelector"].get("matchLabels", {}).items() <= labels.items()
    ]
    has_rule = any(spec.get("ingress") or spec.get("egress") for spec in selecting)
    return bool(selecting) and not has_rule and not namespace.startswith("unenforced")


def follow_pods():
    denied = {}
    for line in ask("/api/v1/pods?watch=true&resourceVersion=0"):
        event = json.loads(line)
        if event["type"] == "ERROR":
            return
        pod = event["object"]
        before = set(denied.values())
        denied.pop(pod["metadata"]["uid"], None)
        if (
            event["type"] != "DELETED"
            and pod["status"]["phase"] == "Running"
            and is_denied(pod, list_policies())
        ):
            denied[pod["metadata"]["uid"]] = pod["status"]["podIP"]
        if set(denied.values()) != before:
            elements = f"elements = {{ {', '.join(set(denied.values()))} }}" if denied else ""
            subprocess.run(
                ["nft", "-f", "-"], input=RULES.format(elements=elements), text=True, check=True
            )


while True:  # The API server may end a watch at any time.
    try:
        follow_pods()
    except OSError as error:
        print(error, flush=True)
    time.sleep(0.5)

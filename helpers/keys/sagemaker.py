"""The keys of the `sagemaker` block: each one's kind, and its line in the manual."""

from __future__ import annotations

import re

from ..errors import ConfigError, shown
from ..formats import duration
from ..formats.tree import Map, Node, Scalar, is_null
from . import forms, kinds
from .kinds import Kind

_MODES = kinds.choice("File", "FastFile")
_ADDRESS = r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/.*)?"


def _s3(node: Node, key: str) -> Scalar:
    node = kinds.line(node, key)
    if "$" in node.text:
        raise ConfigError(node.where, f"{key}: no variable is expanded here; let your shell do it, in an override")
    if not re.fullmatch(_ADDRESS, node.text):
        raise ConfigError(node.where, f"{key} cannot be {shown(node.text)}; write s3://BUCKET/FOLDER")
    return node


def _time(node: Node, key: str) -> Node:
    """A bare number is minutes to Slurm and seconds to SageMaker."""
    word = kinds.line(node, key).text
    if word.strip().isdecimal() or not duration.seconds(word):
        raise ConfigError(node.where, f"{key} cannot be {shown(word)}; write a time with its unit, like 90m, 12h or 3d")
    return node


def _inputs(node: Node, key: str) -> Node:
    for name, item in node.items.items() if isinstance(node, Map) else ():
        if not is_null(item):
            _s3(item, f"{key}.{name}")
    return node


def _tags(node: Node, key: str) -> Node:
    for name, item in node.items.items() if isinstance(node, Map) else ():
        kinds.line(item, f"{key}.{name}")
    return node


def _patch(node: Node, key: str) -> Node:
    for name, item in node.items.items() if isinstance(node, Map) else ():
        if not re.fullmatch("[A-Z][A-Za-z0-9]*", name):
            fix = "write the API's names as they are, such as EnableNetworkIsolation"
            raise ConfigError(item.where, f"{key}: CreateTrainingJob has no {shown(name)}; {fix}")
    return node


S3 = Kind("an S3 address", _s3, form=forms.like(_ADDRESS))
TIME = Kind("a duration", _time, form={**kinds.DURATION.form, "type": ["string", "null"]})

TABLE = {
    "sagemaker": (kinds.BLOCK, "For `launch.backend: sagemaker`. See [SageMaker](sagemaker.md)."),
    "sagemaker.role": (kinds.LINE, "The ARN of the role that the job runs as. Required."),
    "sagemaker.output_path": (S3, "Each job gets a folder here for its code, model and checkpoints. Required."),
    "sagemaker.region": (kinds.LINE, "Default: that of the `aws` CLI at submission."),
    "sagemaker.profile": (kinds.LINE, "The profile of the `aws` CLI. Default: `$AWS_PROFILE` at submission."),
    "sagemaker.inputs": (
        Kind("a mapping of names to S3 addresses", _inputs, (Map,), forms.mapping(S3.form)),
        "Input channels. Each is at `$SM_CHANNEL_NAME` in the job.",
    ),
    "sagemaker.input_mode": (_MODES, "How the channels arrive. Default: `File`, a download."),
    "sagemaker.volume_size_in_gb": (kinds.count(1, 65536), "The disk of each host. Default: 30."),
    "sagemaker.max_runtime": (TIME, "The time limit, up to `28d`. Default: `1d`."),
    "sagemaker.spot": (kinds.FLAG, "Use managed spot training. Default: `false`."),
    "sagemaker.max_wait": (
        TIME,
        "With `spot`: the limit on waiting and running together. Default: twice `max_runtime`.",
    ),
    "sagemaker.checkpoint_s3_uri": (S3, "Where `$MUSTER_CHECKPOINT_DIR` is kept. Default: under `output_path`."),
    "sagemaker.subnets": (kinds.WORDS, "The subnets of your VPC."),
    "sagemaker.security_group_ids": (kinds.WORDS, "Its security groups. They must let the hosts reach each other."),
    "sagemaker.tags": (Kind("a mapping", _tags, (Map,), forms.mapping(forms.TEXT)), "Tags for the training job."),
    "sagemaker.requirements": (kinds.PATH, "A requirements file, which pip installs on each host."),
    "sagemaker.patch": (Kind("a mapping", _patch, (Map,)), "Merged over the CreateTrainingJob request."),
}

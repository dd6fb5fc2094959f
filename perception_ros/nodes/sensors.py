"""Finds the sensors' topics in the graph and subscribes to them."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from perception_ros.core.errors import InputError
from perception_ros.messages.channels import TOPICS
from perception_ros.nodes.base import SENSOR_QUEUE, BaseNode, Input
from perception_ros.rig.topics import AUTO, INFO_OF, SENSOR_ROLES, choose_topics, usual_type

_OWN_TOPICS = tuple(topic.name for topics in TOPICS.values() for topic in topics)


class Sensors:
    def __init__(self, node: BaseNode, roles: Collection[str], handle: Callable[[str, Any], None]) -> None:
        self._node, self._roles, self._handle = node, roles, handle
        self.topics: dict[str, str] = {}  # of every role that has been found, here or for another node
        self.problem = ""
        self.search()

    def search(self) -> None:
        """A topic that was named is subscribed to at once, so it also works where the graph cannot be listed."""
        node, config = self._node, self._node.settings.topics
        if self.topics and not any(
            getattr(config, role) == AUTO and role not in self.topics for role in SENSOR_ROLES.values()
        ):
            return
        own = {node.resolve_topic_name(name) for name in _OWN_TOPICS}
        graph = node.get_topic_names_and_types()
        available = {name: kinds[0] for name, kinds in graph if name not in own and node.count_publishers(name)}
        try:
            chosen = choose_topics(config.model_copy(update=self.topics), available)
        except InputError as ambiguity:
            self.problem = str(ambiguity)
            return
        self.problem = "" if chosen else "waiting for a camera, a depth image or a point cloud: none is being published"
        for role, topic in chosen.items():
            if role not in self.topics and role in self._roles:
                node.get_logger().info(f"{role}: {topic}")
                kind, periodic = available.get(topic, usual_type(role, topic)), role not in INFO_OF.values()
                node.inputs.append(Input(node, topic, kind, partial(self._handle, role), SENSOR_QUEUE, periodic))
        self.topics.update(chosen)

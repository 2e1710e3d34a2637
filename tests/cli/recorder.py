"""A gRPC server that is not grokd, and notes what it is sent."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, json_format, text_format, wrappers_pb2

from harness import api

SHOP = """
name: "shop.proto" package: "shop" syntax: "proto3" dependency: "google/protobuf/wrappers.proto"
service {
  name: "Till"
  method {
    name: "Echo" client_streaming: true server_streaming: true
    input_type: ".google.protobuf.StringValue" output_type: ".google.protobuf.StringValue"
  }
}
"""
FILES = {
    "shop.Till": text_format.Parse(SHOP, descriptor_pb2.FileDescriptorProto()).SerializeToString(),
    "google/protobuf/wrappers.proto": wrappers_pb2.DESCRIPTOR.serialized_pb,
}


def encode(message_type: Any, fields: dict[str, Any]) -> bytes:
    return bytes(json_format.ParseDict(fields, message_type()).SerializeToString())


class Recorder(grpc.GenericRpcHandler):
    """Has shop.Till, the older reflection, which sends no imports unasked, and a few methods of
    GrokService, which reply as they are told to."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.headers: list[tuple[str, str]] = []
        self.starts: list[Any] = []
        self.decisions: list[int] = []
        self.replies: dict[str, bytes] = {}
        self.batches: list[bytes] = []
        self.server = grpc.server(ThreadPoolExecutor(2), handlers=[self])
        self.server.add_insecure_port(address)
        self.server.start()

    def reply(self, method: str, response_type: Any, **fields: Any) -> None:
        self.replies[method] = encode(response_type, fields)

    def script_turn(self, *events: Any, result: str = "", at_once: bool = False) -> None:
        """Gives the session "s" a turn that succeeds after `events`, which are sent one by one,
        or `at_once` as in a replay."""
        place = {"session_id": "s", "turn": 1}
        turn = place | {"state": "TURN_STATE_SUCCEEDED", "result": result}
        self.reply("Start", api.StartResponse, **place)
        self.reply("Wait", api.Turn, **turn, end_time="2027-01-01T00:00:00Z")
        log = [{"turn": 1, **event} for event in (*events, {"turn_finished": turn})]
        batches = [log] if at_once else [[event] for event in log]
        self.batches = [encode(api.EventsResponse, {"events": batch}) for batch in batches]

    def service(self, call: Any) -> Any:
        self.headers += call.invocation_metadata
        stream = grpc.stream_stream_rpc_method_handler
        unary = grpc.unary_unary_rpc_method_handler
        return {
            "/shop.Till/Echo": stream(lambda requests, _: requests),
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": stream(self.reflect),
            "/grokd.v1.GrokService/Start": unary(self.start),
            "/grokd.v1.GrokService/Status": unary(lambda *_: self.replies.get("Status", b"")),
            "/grokd.v1.GrokService/Wait": unary(lambda *_: self.replies["Wait"]),
            "/grokd.v1.GrokService/Approve": unary(self.approve),
            "/grokd.v1.GrokService/Events": stream(lambda *_: iter(self.batches)),
        }.get(call.method)

    def start(self, request: bytes, _: Any) -> bytes:
        self.starts.append(api.RunRequest.FromString(request))
        return self.replies.get("Start", b"")

    def approve(self, request: bytes, _: Any) -> bytes:
        self.decisions.append(api.ApproveRequest.FromString(request).decision)
        return b""

    def reflect(self, requests: Iterator[bytes], _: Any) -> Iterator[bytes]:
        for encoded in requests:
            request = api.message("grpc.reflection.v1.ServerReflectionRequest").FromString(encoded)
            response = api.message("grpc.reflection.v1.ServerReflectionResponse")()
            if wanted := request.file_by_filename or request.file_containing_symbol:
                response.file_descriptor_response.file_descriptor_proto.append(FILES[wanted])
            else:
                response.list_services_response.service.add(name="shop.Till")
            yield response.SerializeToString()

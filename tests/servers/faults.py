"""Rules for the proxy, each one way for a request to go wrong."""

from dataclasses import replace

from servers.proxy import Reply, error_reply


def lose_request(request, forward):
    return None


def lose_reply(request, forward):
    forward(request)


def throttle(request, forward):
    return error_reply(503, "SlowDown")


def fail_after_acting(request, forward):
    forward(request)
    return error_reply(500, "InternalError")


def cut_body(request, forward):
    reply = forward(request)
    return replace(reply, cut_at=len(reply.body) // 2)


def error_inside_200(request, forward):
    if request.method in ("PUT", "POST") or request.is_listing:
        return error_reply(200, "InternalError")
    return forward(request)


def short_range(request, forward):
    reply = forward(request)
    return Reply(206, reply.body[:-1], reply.headers) if reply.status == 206 else reply


def answer(status, code, **headers):
    return lambda request, forward: error_reply(status, code, **headers)


def edit_body(change):
    def rule(request, forward):
        reply = forward(request)
        return replace(reply, body=change(reply.body))

    return rule

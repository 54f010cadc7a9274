"""A mock X API server on loopback, with the response formats of the X documentation."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "stand-in-" + "bearer%3Dvalue"
USER_ID = "42"
PAGE_SIZE = 3


class XApiHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = urlsplit(self.path)
        query = dict(parse_qsl(parts.query))
        self.server.requests.append((parts.path, query))
        scripted_response = (
            self.server.scripted_responses.pop(0) if self.server.scripted_responses else None
        )
        status, headers, body = scripted_response or self.build_response(parts.path, query)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def build_response(self, path, query):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {}, {"title": "Unauthorized", "detail": self.headers["Authorization"]}
        if path == "/2/users/by/username/ledger":
            return 200, {}, {"data": {"id": USER_ID, "username": "Ledger"}}
        if path != f"/2/users/{USER_ID}/tweets":
            return 200, {}, {"errors": [{"detail": "Could not find user with that username."}]}
        new_posts = [p for p in self.server.posts if int(p["id"]) > int(query.get("since_id", 0))]
        remaining = [
            p for p in new_posts if int(p["id"]) < int(query.get("pagination_token", 1 << 64))
        ]
        page = remaining[::-1][:PAGE_SIZE]
        meta = {"result_count": len(page)}
        meta |= {"next_token": page[-1]["id"]} if len(remaining) > PAGE_SIZE else {}
        fields = {"id", "text", "edit_history_tweet_ids", *query["tweet.fields"].split(",")}
        data = [{name: post[name] for name in fields & post.keys()} for post in page]
        payload = {"data": data, "includes": self.server.includes} if page else {}
        return 200, {}, {**payload, "meta": meta}

    def log_message(self, *_):
        pass


class XApiServer(ThreadingHTTPServer):
    """`scripted_responses` is a queue of (status, headers, body); None selects the default."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), XApiHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.posts, self.requests, self.scripted_responses, self.includes = [], [], [], {}

    def add_post(self, id, text, thread=None, reply_to=None, **extra_fields):
        post = {"id": str(id), "text": text, "conversation_id": str(thread or id)}
        if reply_to:
            references = [{"type": "replied_to", "id": str(thread)}]
            post |= {"in_reply_to_user_id": reply_to, "referenced_tweets": references}
        self.posts.append({**post, "created_at": "2026-03-01T09:30:00.000Z", **extra_fields})

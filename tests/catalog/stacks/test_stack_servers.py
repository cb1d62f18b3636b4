"""FastAPI and Flask run their start-up code before a handler. Their test clients open no port."""

from stack_programs import CATALOG, needs, resolve, table

from detlint.catalog.schema_construction import App

NET = """
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout(0.5))
"""
HANDLER = """
@{}.get("/")
def predict({}):
    with torch.no_grad():
        return model(torch.ones(4)).tolist()
"""
FASTAPI = "import contextlib, fastapi\n"
LIFESPAN = """
@contextlib.asynccontextmanager
async def lifespan(app):
    {}
    yield
    {}

app = fastapi.FastAPI(lifespan=lifespan)
"""
EVENT = "app = fastapi.FastAPI()\n@app.on_event('{}')\ndef hook():\n    model.eval()\n"
DEPENDENCY = "app = fastapi.FastAPI()\ndef provide():\n    return {}\n"
DEPENDS = HANDLER.format("app", "model=fastapi.Depends(provide)")
ROUTER = (
    "router = fastapi.APIRouter()" + HANDLER.format("router", "") + "app.include_router(router)"
)
PLAIN = HANDLER.format("app", "")


def served(text, request):
    """The program, with a request made after it has run."""
    run = text.run

    def run_and_ask():
        assert request(run()["app"]).status_code == 200

    text.run = run_and_ask
    return text


@needs("fastapi", "httpx")
@table(
    {
        "lifespan": (LIFESPAN.format("model.eval()", "pass") + PLAIN, None),
        "end of the lifespan": (LIFESPAN.format("pass", "model.eval()") + PLAIN, "DET201"),
        "start-up event": (EVENT.format("startup") + PLAIN, None),
        "dependency": (DEPENDENCY.format("model") + DEPENDS, "DET201"),
        "dependency that switches": (DEPENDENCY.format("model.eval()") + DEPENDS, None),
        "router": ("app = fastapi.FastAPI()\n" + ROUTER, "DET201"),
        "router after start-up": (EVENT.format("startup") + ROUTER, None),
    }
)
def test_fastapi(code, expected, program):
    from fastapi.testclient import TestClient

    def request(app):
        with TestClient(app) as client:
            return client.get("/")

    served(program(NET, FASTAPI, code), request).check_modes(expected)


BEFORE = "@{}\ndef hook():\n    model.eval()\n"
BLUEPRINT = "part = flask.Blueprint('part', 'part')\n{}" + HANDLER.format("part", "")
BLUEPRINT += "app.register_blueprint(part)"


@needs("flask")
@table(
    {
        "never switched": (PLAIN, "DET201"),
        "switched below the handler": (PLAIN + "model.eval()", None),
        "before each request": (PLAIN + BEFORE.format("app.before_request"), None),
        "blueprint": (BLUEPRINT.format(""), "DET201"),
        "blueprint that switches": (BLUEPRINT.format(BEFORE.format("part.before_request")), None),
    }
)
def test_flask(code, expected, program):
    text = program(NET, "import flask\napp = flask.Flask('app')", code)
    served(text, lambda app: app.test_client().get("/")).check_modes(expected)


@needs("fastapi", "flask")
def test_the_decorators_exist():
    apps = [(call, one) for one in CATALOG.all(App) for call in one.calls if one.handlers]
    missing = {
        name
        for call, one in apps
        for name in (*one.handlers, *one.start_up, *one.includes)
        if not hasattr(resolve(call), name)
    }
    # The catalog keeps these for code that was written for older releases of Flask.
    assert missing == {"before_first_request", "before_app_first_request"}

"""The commands that these tools add to `depthid`, through its entry point."""

COMMANDS = {
    "pair": ("depthid_tools.remote.cli.pair", "remember a board, from its pairing string"),
    "push": ("depthid_tools.remote.cli.push", "send the gallery to a board, or to all"),
    "pull": ("depthid_tools.remote.cli.pull", "fetch a board's gallery, or merge it into this one"),
    "forget-learned": ("depthid_tools.remote.cli.forget_learned", "have boards drop the views that they learned"),
    "status": ("depthid_tools.remote.cli.status", "list every board's health"),
    "history": ("depthid_tools.remote.cli.history", "list the boards' visits, and why some got no name"),
    "review": ("depthid_tools.remote.cli.review", "say who an unnamed visitor was"),
    "ui": ("depthid_tools.ui.cli", "open the local page"),
    "demo": ("depthid_tools.demo", "run the daemon on simulated people, with an embedded broker"),
    "simulate": ("depthid_tools.simulate.cli", "write simulated recordings"),
    "train": ("depthid_tools.train.cli", "rebuild the models, or adapt them to your recordings"),
    "evaluate": ("depthid_tools.evaluate.cli", "measure recognition on labelled recordings"),
    "bench": ("depthid_tools.bench.cli", "measure time and memory on this machine"),
    "study": ("depthid_tools.study.cli", "rerun the experiments of the two theses"),
}

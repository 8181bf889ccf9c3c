"""One module per framework, with `build(spec)` and `run_natively(agent, texts, decide)`.

The matrix finds them by itself: a new framework is one new module here.
"""

import pkgutil

NAMES = [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]

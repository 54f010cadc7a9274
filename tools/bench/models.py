"""The embedding models, which benchmark runs download once and then share."""

import os
import sys
from pathlib import Path
from unittest import mock

from awiki.core.errors import AwikiError
from awiki.index import model_import, static_model
from awiki.vault.settings import SETTINGS


def link_models(work_directory: Path, cache_home: Path) -> None:
    """Make the default static model available to an awiki whose cache is under `cache_home`."""
    name = str(SETTINGS[static_model.SETTING].default)
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(work_directory.absolute() / "cache")):
        model_path = Path(static_model.get_model_path(name))
        if not model_path.exists():
            try:
                model_import.import_model(name)
            except AwikiError as error:
                print(f"Measuring by keyword only: {error}", file=sys.stderr)
                return
    link = cache_home / "awiki" / model_path.parent.name
    link.parent.mkdir(parents=True, exist_ok=True)
    if not link.exists():
        link.symlink_to(model_path.parent)

from .page import render as render
from .study import Study as Study

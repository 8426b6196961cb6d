from .page import render as render
from .sections.answer import short_answer as short_answer
from .study import Study as Study

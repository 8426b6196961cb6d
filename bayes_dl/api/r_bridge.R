# R's half of the bridge to bayes_dl. Python runs this file when reticulate imports the package.
#
# Left to itself, reticulate drops a vector's names, turns a logical NA into FALSE and a whole-number NA into
# -2147483648, and cannot convert the text columns of pandas 3. The first three are lost before Python sees
# them, so values are converted here. Every call and every table passes through `$`, which this file defines
# for the objects of bayes_dl alone.

local(envir = new.env(parent = baseenv()), function(python) {
  # From R to Python

  to_python <- function(value) {
    if (is.data.frame(value)) {
      table <- as.data.frame(value)
      table[] <- lapply(table, column_to_python)
      # Messages then name a row as R shows it, and do not count from 0.
      attr(table, "row.names") <- row.names(table)
      return(table)
    }
    if (inherits(value, "formula")) {
      return(formula_to_python(value))
    }
    if (is.null(value) || !(is.atomic(value) || is.list(value)) || is.matrix(value)) {
      return(value)
    }
    if (is.atomic(value) && length(value) == 1 && is.null(names(value))) {
      return(scalar_to_python(value))
    }
    items <- lapply(as.list(value), to_python)
    if (is.null(names(value)) && length(value) > 0 && all(vapply(value, has_two_sides, TRUE))) {
      items <- do.call(c, items)
    }
    if (!is.null(names(items)) && (!all(nzchar(names(items))) || anyDuplicated(names(items)))) {
      refuse(sprintf("Give each item a name of its own, or give none. The names are: %s.",
                     toString(sQuote(names(items), FALSE))))
    }
    items
  }

  scalar_to_python <- function(value) {
    if (is.na(value)) {
      return(NULL)
    }
    if (!is.numeric(value) && !is.logical(value)) {
      return(as.character(value))
    }
    is_whole <- is.double(value) && value == round(value) && abs(value) <= .Machine$integer.max
    if (is_whole) as.integer(value) else value
  }

  # Only doubles, text and factors keep their NAs. A logical or a date becomes the text that write.csv writes.
  column_to_python <- function(column) {
    if (is.factor(column)) {
      column
    } else if (is.numeric(column)) {
      as.double(column)
    } else {
      as.character(column)
    }
  }

  has_two_sides <- function(value) inherits(value, "formula") && length(value) == 3

  # `~ group` is for every parameter, and `lambda + c ~ group` for those on its left.
  formula_to_python <- function(formula) {
    terms <- paste("~", deparse1(formula[[length(formula)]]))
    terms <- gsub("(?<![[:alnum:]_.])(as[.])?factor[(]", "C(", terms, perl = TRUE)
    if (!has_two_sides(formula)) {
      return(terms)
    }
    sapply(all.vars(formula[[2]]), function(parameter) terms, simplify = FALSE)
  }

  # From Python to R

  to_r <- function(described) {
    content <- described$content
    switch(described$kind,
      table = list2DF(lapply(content, column_to_r)),
      column = structure(column_to_r(content), names = content$names),
      list = lapply(content, to_r),
      vector = simplified(lapply(content, to_r)),
      "function" = function(...) call_python(content, ...),
      plain = content
    )
  }

  column_to_r <- function(column) {
    if (is.null(column$positions)) {
      return(replace(as.vector(column$numbers), is.nan(column$numbers), NA))
    }
    distinct <- if (length(column$distinct)) unlist(column$distinct) else character()
    distinct[as.integer(column$positions)]
  }

  simplified <- function(items) {
    if (length(items) == 0) {
      return(character())
    }
    is_scalar <- vapply(items, function(item) is.atomic(item) && length(item) == 1, TRUE)
    if (all(is_scalar)) unlist(items) else items
  }

  # Calls

  refuse <- function(message) stop(errorCondition(message, class = "bayes_dl_input_error"))

  call_python <- function(.routine, ...) {
    given <- lapply(list(...), to_python)
    is_option <- if (is.null(names(given))) logical(length(given)) else nzchar(names(given))
    outcome <- python$run(.routine, unname(given[!is_option]), given[is_option])
    for (message in outcome$warnings) {
      warning(warningCondition(message, class = "bayes_dl_warning"))
    }
    if (!is.null(outcome$refusal)) {
      refuse(outcome$refusal)
    }
    value <- to_r(outcome$value)
    if (is.null(value)) invisible() else value
  }

  # Methods

  get_attribute <- reticulate::import_builtins()$getattr

  reticulate::register_class_filter(function(classes) {
    # An exception is a condition to R, whose own `$` it must keep.
    is_ours <- any(startsWith(classes, "bayes_dl.")) && !"python.builtin.BaseException" %in% classes
    if (is_ours) c("bayes_dl", classes) else classes
  })
  .S3method("$", "bayes_dl", function(x, name) call_python(get_attribute, x, name))

  .S3method("plot", "bayes_dl", function(x, ...) {
    file <- tempfile(fileext = ".png")
    on.exit(unlink(file))
    call_python(python$save_plot, x, file, ...)
    grid::grid.newpage()
    grid::grid.raster(png::readPNG(file))
    invisible(x)
  })

  teach_posterior <- function(...) {
    as_draws_df <- function(x, ...) posterior::as_draws_df(call_python(python$wide_draws, x, ...))
    for (generic in c("as_draws", "as_draws_df")) {
      registerS3method(generic, "bayes_dl", as_draws_df, envir = asNamespace("posterior"))
    }
  }
  setHook(packageEvent("posterior", "onLoad"), teach_posterior)
  if (isNamespaceLoaded("posterior")) {
    teach_posterior()
  }

  reg.finalizer(environment(), function(...) python$stop_workers(), onexit = TRUE)
  NULL
})

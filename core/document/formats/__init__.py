"""Other tools' annotation formats, one module each. `dataset` is what writers take and `sheets` what readers give."""

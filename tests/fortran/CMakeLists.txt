shoal_pytest(fortran)

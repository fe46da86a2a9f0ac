shoal_pytest(check)

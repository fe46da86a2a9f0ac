shoal_pytest(profile)

"""The tests that cannot pass on Windows, by the reason. `conftest.py` skips them there."""

NOT_ON_WINDOWS = {
    "it expects forward slashes in a printed path": (
        "commands/test_project_check.py::test_the_hook_stops_the_commit_and_fix_corrects_it_in_a_subfolder",
        "config/test_configuration.py::test_each_project_has_its_own_settings",
        "project/test_settings.py::test_check_finds_the_manifest_wherever_its_writer_put_it",
        "report/test_check_text.py::test_a_pass_is_one_line",
        "report/test_check_text.py::test_a_fault_shows_its_line_and_ends_with_the_next_step",
        "report/test_check_text.py::test_a_state_shows_its_role",
        "test_docs.py::test_a_command_prints_what_is_shown",
    ),
    "it needs the file system of POSIX: links, modes, devices, home folders, or any character in a name": (
        "cli/test_interruptions.py::test_a_manifest_that_changes_under_the_run_gets_no_verdict",
        "cli/test_interruptions.py::test_a_report_for_an_unknown_user_s_home_is_a_plain_path",
        "cli/test_process.py::test_a_full_disk_is_an_error",
        "commands/test_fix.py::test_a_link_out_of_the_project_is_left_alone",
        "commands/test_fix.py::test_the_file_mode_stays",
        "commands/test_repair.py::test_the_input_is_never_the_output",
        "report/test_ci_formats.py::test_names_stay_text",
    ),
    "it tells HTTPS_PROXY from https_proxy, which are one variable there": (
        "remote/test_network.py::test_what_no_proxy_exempts",
        "remote/test_network.py::test_a_bad_proxy_matters_only_where_it_would_be_used",
        "remote/test_network.py::test_a_proxy_that_is_down_is_named",
        "remote/test_network.py::test_a_proxy_that_wants_a_password_is_asked_once",
    ),
    "it needs a POSIX shell": ("selection/test_exact.py::test_a_shell_hands_on_the_words_as_they_are",),
}

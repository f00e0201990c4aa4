import java.io.File;
import java.util.ArrayList;
import java.util.List;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.model.ConfigurationContainer;
import org.apache.maven.model.Plugin;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.util.xml.Xpp3Dom;

/** A Maven extension. What a pom.xml sets cannot be overridden from the command line, so it is changed here. */
public class Adjustments extends AbstractMavenLifecycleParticipant {
    // These judge style or need the history or the network, and none of them is a test.
    private static final String NOT_TESTS = ".*(checkstyle|spotless|spotbugs|findbugs|pmd|apache-rat|license|enforcer"
            + "|animal-sniffer|formatter|fmt|javaformat|impsort|sortpom|modernizer|forbiddenapis|git-commit-id"
            + "|buildnumber|git-build-hook|dependency-check).*";
    private static final int JDK = level(System.getProperty("java.specification.version"));
    private static final int OLDEST_LEVEL = JDK >= 20 ? 8 : JDK >= 12 ? 7 : JDK >= 9 ? 6 : 0;

    private final String results = System.getenv("OWNBENCH_RESULTS");
    private final boolean fetching = System.getenv("OWNBENCH_FETCHING") != null;

    @Override
    public void afterProjectsRead(MavenSession session) {
        File top = new File(session.getExecutionRootDirectory());
        for (MavenProject project : session.getProjects()) {
            if (fetching) {
                System.out.println("module " + project.getGroupId().replace('.', '/') + "/" + project.getArtifactId()
                        + " " + project.getVersion() + " " + project.getBuild().getTestOutputDirectory());
            }
            String module = top.toPath().relativize(project.getBasedir().toPath()).toString();
            for (Plugin plugin : project.getBuildPlugins()) {
                if (plugin.getArtifactId().matches(NOT_TESTS)) {
                    plugin.getExecutions().clear();
                }
                for (Xpp3Dom settings : configurations(plugin)) {
                    if (plugin.getArtifactId().equals("maven-compiler-plugin")) {
                        adjustCompiler(settings, project);
                    } else if (plugin.getArtifactId().equals("maven-surefire-plugin") && results != null) {
                        adjustTests(settings, new File(results, module.replace("..", "_")));
                    }
                }
            }
        }
    }

    private void adjustCompiler(Xpp3Dom settings, MavenProject project) {
        for (String name : new String[] {"source", "target", "release", "testSource", "testTarget", "testRelease"}) {
            Xpp3Dom node = settings.getChild(name);
            String value = node != null ? node.getValue() : project.getProperties().getProperty("maven.compiler." + name);
            if (value == null && name.matches("source|target")) {
                set(settings, name, "8"); // old plugins default to a level that no JDK has any more
            } else if (value != null && value.matches("[0-9.]+") && level(value) < OLDEST_LEVEL) {
                set(settings, name, String.valueOf(OLDEST_LEVEL));
            }
        }
        if (results != null) {
            set(settings, "useIncrementalCompilation", "false"); // a second run then compiles only what is new
            set(settings, "failOnError", String.valueOf(!fetching));
        }
    }

    private void adjustTests(Xpp3Dom settings, File reports) {
        set(settings, "reportsDirectory", reports.getPath());
        set(settings, "runOrder", "alphabetical");
        for (String name : new String[] {"disableXmlReport", "failIfNoTests", "failIfNoSpecifiedTests"}) {
            set(settings, name, "false");
        }
        set(settings, "skipAfterFailureCount", "0");
        set(settings, "rerunFailingTestsCount", "0");
        set(settings, "testFailureIgnore", "true");
        String only = classes("OWNBENCH_ONLY");
        String done = classes("OWNBENCH_DONE");
        if (!only.isEmpty()) {
            set(settings, "test", only);
        } else if (!done.isEmpty()) {
            if (settings.getChild("excludes") == null) {
                add(add(settings, "excludes"), "exclude").setValue("**/*$*"); // the default, which any list replaces
            }
            for (String name : done.split(",")) {
                add(settings.getChild("excludes"), "exclude").setValue(name + ".java");
            }
        }
    }

    private static String classes(String variable) {
        return System.getenv().getOrDefault(variable, "").replace('.', '/');
    }

    private static List<Xpp3Dom> configurations(Plugin plugin) {
        List<ConfigurationContainer> holders = new ArrayList<>(plugin.getExecutions());
        holders.add(plugin);
        List<Xpp3Dom> found = new ArrayList<>();
        for (ConfigurationContainer holder : holders) {
            Xpp3Dom shared = (Xpp3Dom) holder.getConfiguration();
            holder.setConfiguration(shared == null ? new Xpp3Dom("configuration") : new Xpp3Dom(shared));
            found.add((Xpp3Dom) holder.getConfiguration());
        }
        return found;
    }

    private static int level(String version) {
        return Integer.parseInt(version.replaceFirst("^1\\.", "").replaceFirst("\\..*", ""));
    }

    private static void set(Xpp3Dom settings, String name, String value) {
        (settings.getChild(name) == null ? add(settings, name) : settings.getChild(name)).setValue(value);
    }

    private static Xpp3Dom add(Xpp3Dom parent, String name) {
        Xpp3Dom child = new Xpp3Dom(name);
        parent.addChild(child);
        return child;
    }
}
